#pragma once

// Boost 1.74 uses std::exchange without including its header.
// clang-format off
#include <utility>
// clang-format on

#include <atomic>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/dynamic_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <list>
#include <memory>
#include <optional>
#include <string>

#include "server/http/router.h"

namespace meshplan::server {

class Connection;

// What the connections of one server share.
struct HttpShared {
  const HttpOptions& options;
  Router& router;
  boost::asio::thread_pool& workers;
  std::list<std::shared_ptr<Connection>> open;  // by the time of their last reply, oldest first
  size_t buffered_bytes = 0;
};

// One client's socket. It waits without a thread of its own, and all but the calls themselves runs
// on the server's one I/O thread.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  using Socket = boost::asio::ip::tcp::socket;

  // `tls` is null for plain HTTP.
  static void Open(Socket socket, boost::asio::ssl::context* tls, HttpShared& shared);

  // Closes the connection that has waited longest, unless its call is running.
  static void CloseOldest(HttpShared& shared);

  Connection(Socket socket, HttpShared& shared);

  // Closes it now, or soon if it owes a reply.
  void Finish();

 private:
  enum class State { kHandshake, kIdle, kHead, kBody, kWorking, kReplying, kLingering, kClosed };
  using Step = void (Connection::*)();
  using Completion = std::function<void(const boost::system::error_code&, size_t)>;

  void AwaitRequest();
  void Parse();
  bool ScreenHead();
  void RefuseMalformed(const boost::system::error_code& error);
  void Dispatch();
  void Reply(const HttpReply& reply);
  void AfterReply();
  void Linger();
  void Close();

  void Read();
  void Write(std::string bytes, Step next);
  void Enter(State state, std::chrono::milliseconds timeout);
  void Hold(size_t bytes);

  HttpShared& shared_;
  std::list<std::shared_ptr<Connection>>::iterator place_;
  Socket socket_;
  std::optional<boost::asio::ssl::stream<Socket&>> tls_;
  boost::asio::steady_timer timer_;
  std::string peer_;
  State state_ = State::kHandshake;
  bool keep_alive_ = true;
  bool finishing_ = false;
  std::atomic<bool> abandoned_ = false;

  boost::beast::flat_buffer input_;
  std::optional<boost::beast::http::request_parser<boost::beast::http::dynamic_body>> parser_;
  HttpHead head_;
  size_t head_bytes_ = 0;
  std::string output_;
  size_t held_bytes_ = 0;  // its part of HttpShared::buffered_bytes
};

}  // namespace meshplan::server
