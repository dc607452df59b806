#include "server/service/service.h"

#include <future>
#include <sstream>

#include "meshplan/v1/planner.pb.h"
#include "nlohmann/json.hpp"
#include "tests/server/fixtures.h"
#include "tests/server/requests.h"

namespace meshplan::server {
namespace {

absl::StatusOr<std::string> WorkUntilStopped(absl::string_view /*request*/, Encoding /*encoding*/,
                                             const CallOptions& options) {
  Eventually(options.should_stop);
  return "best so far";
}

absl::StatusOr<std::string> EchoOrThrow(absl::string_view request, Encoding /*encoding*/,
                                        const CallOptions& /*options*/) {
  if (request == "throw") throw std::runtime_error("broken");
  return std::string(request);
}

constexpr Method kSlow = {"Slow", WorkUntilStopped, /*is_long=*/true};
constexpr Method kQuick = {"Quick", EchoOrThrow};

TEST(Methods, AreThoseOfTheApi) {
  const auto& planner = *v1::InspectRequest::descriptor()->file()->service(0);
  ASSERT_EQ(std::ssize(Methods()), planner.method_count());
  for (int i = 0; i < planner.method_count(); ++i) {
    EXPECT_EQ(Methods()[i].name, planner.method(i)->name());
    EXPECT_EQ(Methods()[i].streams, planner.method(i)->server_streaming());
  }
}

TEST(Lane, QueuesAFewAndRefusesTheRest) {
  Lane lane(1, 1);
  ASSERT_TRUE(lane.Enter(0));
  EXPECT_FALSE(lane.Enter(0.001));
  auto waiter = std::async(std::launch::async, [&] { return lane.Enter(1000); });
  ASSERT_TRUE(Eventually([&] { return lane.queued() == 1; }));
  EXPECT_FALSE(lane.Enter(1000));
  lane.Leave();
  EXPECT_FALSE(lane.Enter(0)) << "a newcomer took the waiter's slot";
  EXPECT_TRUE(waiter.get());
  lane.Leave();
  EXPECT_EQ(lane.running(), 0);
}

TEST(Service, SearchesCannotStarveEstimatesOrOutlastADrain) {
  const auto service = Service::Create({.max_searches = 1, .max_queued = 0}, Log()).value();
  auto running = std::async(std::launch::async, [&] { return service->Serve({.method = &kSlow}); });
  ASSERT_TRUE(SearchesRunning(*service, 1));
  EXPECT_TRUE(absl::IsResourceExhausted(service->Serve({.method = &kSlow}).status()));
  const std::string large(2 << 20, ' ');
  EXPECT_TRUE(
      absl::IsResourceExhausted(service->Serve({.method = &kQuick, .body = large}).status()));
  EXPECT_EQ(service->Serve({.method = &kQuick, .body = "hello"}).value(), "hello");

  service->Drain(0.01);
  EXPECT_EQ(running.get().value(), "best so far");
  EXPECT_FALSE(service->healthy());
  EXPECT_TRUE(absl::IsUnavailable(service->Serve({.method = &kQuick}).status()));
}

TEST(Service, AnExceptionCostsOneCallAndNoSlot) {
  const auto service = Service::Create({.max_estimates = 1}, Log()).value();
  EXPECT_TRUE(absl::IsInternal(
      service->Serve({.method = &kQuick, .transport = "grpc", .body = "throw"}).status()));
  EXPECT_TRUE(service->Serve({.method = &kQuick}).ok());
  EXPECT_THAT(
      service->MetricsText(),
      HasSubstr(R"(meshplan_requests_total{code="INTERNAL",method="Quick",transport="grpc"} 1)"));
}

TEST(Service, TokensFollowTheirFileAndStayOutOfTheLog) {
  const TempFolder folder;
  std::ostringstream log;
  const std::string path =
      folder.Write("tokens", "\xEF\xBB\xBFsecret-1\r\n\r\n# old\r\n  secret-2 # CI\r\n");
  const auto service =
      Service::Create({.token_file = path}, Log(log, LogFormat::kText, LogLevel::kDebug)).value();
  const auto admits = [&](const char* header) {
    return service->Serve({.method = &kQuick, .authorization = header}).ok();
  };
  EXPECT_TRUE(admits("Bearer secret-1"));
  EXPECT_TRUE(admits("bearer secret-2"));
  for (const char* wrong : {"", "Bearer ", "secret-1", "Bearer secret-", "Bearer #", "Bearer CI"}) {
    EXPECT_FALSE(admits(wrong)) << wrong;
  }

  folder.Write("tokens", "secret-3\n");
  EXPECT_TRUE(Eventually([&] { return admits("Bearer secret-3"); }));
  EXPECT_FALSE(admits("Bearer secret-1"));
  EXPECT_THAT(log.str(), HasSubstr("code=UNAUTHENTICATED"));
  EXPECT_THAT(log.str(), Not(HasSubstr("secret")));
}

TEST(Service, AnUnusableTokenFileStopsTheStart) {
  const TempFolder folder;
  for (const std::string& path :
       {folder.Path("absent"), folder.Path(""), folder.Write("empty", "# none\n"),
        folder.Write("pairs", "alice secret\n")}) {
    const auto service = Service::Create({.token_file = path}, Log());
    EXPECT_EQ(Blamed(service), "--token-file");
    EXPECT_THAT(std::string(service.status().message()), Not(HasSubstr("secret")));
  }
}

TEST(Log, UserTextCannotForgeALine) {
  const std::string hostile = "x\" code=OK\n{\"level\":\"info\"}\r\x1b[2J\xE2\x80\xA8";
  for (const LogFormat format : {LogFormat::kText, LogFormat::kJson}) {
    std::ostringstream out;
    Log(out, format, LogLevel::kInfo)
        .Write(LogLevel::kInfo, "request", {{"field", hostile}, {"seconds", 0.5}});
    const std::string line = out.str();
    EXPECT_EQ(std::ranges::count_if(line, [](char letter) { return letter < ' ' || letter > '~'; }),
              1);
    if (format == LogFormat::kJson) {
      EXPECT_EQ(nlohmann::json::parse(line)["seconds"], 0.5);
    } else {
      EXPECT_THAT(line, HasSubstr(R"( info request field="x\" code=OK\n{)"));
    }
  }
}

TEST(RequestId, KeepsOnlyAPlainOffer) {
  EXPECT_EQ(RequestId("job-42.a"), "job-42.a");
  EXPECT_THAT(RequestId("a\r\nb"), testing::MatchesRegex("[0-9a-f]{16}"));
  EXPECT_NE(RequestId(""), RequestId(""));
}

}  // namespace
}  // namespace meshplan::server
