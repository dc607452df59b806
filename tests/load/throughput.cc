#include <algorithm>
#include <iostream>

#include "absl/strings/str_format.h"
#include "grpcpp/server_builder.h"
#include "meshplan/v1/planner.grpc.pb.h"
#include "tests/load/benchmarks.h"
#include "tests/load/traffic.h"

namespace meshplan::load {
namespace {

constexpr int kEchoBytes = 200;
constexpr int kThroughputCallers = 16;
constexpr int kRounds = 5;
constexpr absl::Duration kRound = absl::Seconds(2);

// Borrows the smallest of the API's calls to send a string back.
class EchoService final : public v1::Planner::Service {
  grpc::Status Inspect(grpc::ServerContext*, const v1::InspectRequest* request,
                       v1::InspectResponse* response) override {
    response->mutable_model()->set_name(request->model().name());
    return grpc::Status::OK;
  }
};

Tally Measure(const char* name, const ServerProcess& server, const std::function<bool()>& call) {
  const double cpu_before = server.CpuSeconds();
  Tally tally = CallRepeatedly(kThroughputCallers, kRound, call);
  absl::PrintF("%-8s %6.0f calls/s, p99 %5.2f ms, %3.0f us of server CPU a call, %d failed\n", name,
               tally.SuccessesPerSecond(), tally.PercentileMs(0.99),
               1e6 * (server.CpuSeconds() - cpu_before) / tally.succeeded, tally.failed);
  return tally;
}

}  // namespace

bool ServeEcho() {
  EchoService service;
  int port = 0;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                          .RegisterService(&service)
                          .BuildAndStart();
  if (server == nullptr) return false;
  std::cout << "grpc 127.0.0.1:" << port << std::endl;
  std::cin.get();
  return true;
}

bool Throughput() {
  const ServerProcess echo_server({"/proc/self/exe", "echo"});
  const auto echo_stub = v1::Planner::NewStub(echo_server.Connect());
  v1::InspectRequest greeting;
  greeting.mutable_model()->set_name(std::string(kEchoBytes, 'x'));
  const auto echo = [&] {
    grpc::ClientContext context;
    context.set_deadline(CallDeadline());
    v1::InspectResponse response;
    return echo_stub->Inspect(&context, greeting, &response).ok();
  };

  const ServerProcess planner;
  const auto planner_stub = v1::Planner::NewStub(planner.Connect());
  const KnownEstimate known(planner);
  const auto estimate = [&] {
    grpc::ClientContext context;
    context.set_deadline(CallDeadline());
    v1::EstimateResponse response;
    return planner_stub->Estimate(&context, known.request, &response).ok() &&
           known.IsAnsweredBy(response);
  };

  // In turns, so that a change in the machine's speed falls on both.
  std::vector<double> ratios;
  int64_t failed = 0;
  for (int round = 0; round < kRounds; ++round) {
    const Tally echoes = Measure("echo", echo_server, echo);
    const Tally estimates = Measure("estimate", planner, estimate);
    ratios.push_back(estimates.SuccessesPerSecond() / echoes.SuccessesPerSecond());
    failed += echoes.failed + estimates.failed;
  }
  std::sort(ratios.begin(), ratios.end());
  absl::PrintF("estimates / echoes: median %.2f, from %.2f to %.2f\n", ratios[kRounds / 2],
               ratios.front(), ratios.back());
  return failed == 0 && ratios[kRounds / 2] >= 1.0 / 3;
}

}  // namespace meshplan::load
