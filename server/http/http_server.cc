#include "server/http/http_server.h"

#include <thread>

#include "absl/strings/str_cat.h"
#include "server/http/connection.h"
#include "server/service/reloading.h"

namespace meshplan::server {
namespace {

using AsioTls = boost::asio::ssl::context;

class Listener final : public HttpServer {
 public:
  // With a spare worker or two, a call beyond the service's capacity is refused at once.
  Listener(Service& service, const HttpOptions& options)
      : options_(options),
        log_(service.log()),
        router_(service, options_),
        workers_(options.admin_only ? 0 : service.capacity() + 2) {}

  ~Listener() override {
    if (!thread_.joinable()) return;
    boost::asio::post(io_, [this] {
      boost::system::error_code ignored;
      acceptor_.close(ignored);
      for (const auto& connection : std::list(shared_.open)) connection->Finish();
    });
    thread_.join();
    workers_.join();
  }

  absl::Status Listen() {
    if (options_.tls.enabled()) RETURN_IF_ERROR(StartTls());
    Address& address = options_.address;
    try {
      acceptor_ = {
          io_, {boost::asio::ip::make_address(address.ip), static_cast<uint16_t>(address.port)}};
      address.port = acceptor_.local_endpoint().port();
    } catch (const boost::system::system_error& error) {
      return absl::UnavailableError(absl::StrCat("cannot listen on ", address.ToString(), ": ",
                                                 error.code().message(), "; give another address"));
    }
    Accept();
    thread_ = std::thread([this] { RunIo(); });
    return absl::OkStatus();
  }

  const Address& address() const override { return options_.address; }

  std::string url() const override {
    return absl::StrCat(tls_ ? "https://" : "http://", options_.address.ToString());
  }

 private:
  absl::Status StartTls() {
    const auto load = [files = options_.tls]() -> absl::StatusOr<AsioTls> {
      ASSIGN_OR_RETURN(TlsContext context, LoadTls(files));
      return AsioTls(context.release());
    };
    ASSIGN_OR_RETURN(AsioTls first, load());
    tls_.emplace(std::move(first), load, log_);
    return absl::OkStatus();
  }

  // One connection's failure, such as a lack of memory, must not end the others.
  void RunIo() {
    while (!io_.stopped()) {
      try {
        io_.run();
      } catch (const std::exception& error) {
        log_.Write(LogLevel::kError, "exception", {{"error", error.what()}});
      }
    }
  }

  void Accept() {
    acceptor_.async_accept(
        [this](const boost::system::error_code& error, Connection::Socket socket) {
          if (!acceptor_.is_open()) return;
          if (error) return AcceptLater();
          Accept();
          Connection::Open(std::move(socket), tls_ ? tls_->Get().get() : nullptr, shared_);
        });
  }

  // The usual cause is a lack of file descriptors.
  void AcceptLater() {
    Connection::CloseOldest(shared_);
    pause_.expires_after(std::chrono::milliseconds(10));
    pause_.async_wait([this](const boost::system::error_code&) { Accept(); });
  }

  HttpOptions options_;
  const Log log_;
  Router router_;
  std::optional<Reloading<AsioTls>> tls_;
  boost::asio::io_context io_;
  boost::asio::ip::tcp::acceptor acceptor_{io_};
  boost::asio::steady_timer pause_{io_};
  boost::asio::thread_pool workers_;
  HttpShared shared_{options_, router_, workers_};
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(Service& service,
                                                              const HttpOptions& options) {
  auto listener = std::make_unique<Listener>(service, options);
  RETURN_IF_ERROR(listener->Listen());
  return listener;
}

}  // namespace meshplan::server
