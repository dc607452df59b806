#include <thread>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "client/cpp/client.h"
#include "tests/load/benchmarks.h"
#include "tests/load/traffic.h"

namespace meshplan::load {

bool Failover() {
  constexpr int kCallers = 16;
  constexpr absl::Duration kDuration = absl::Seconds(6);

  const ServerProcess victim;
  const ServerProcess survivor;
  const KnownEstimate known(survivor);
  const auto client =
      client::Client::Connect({.address = victim.address() + "," + survivor.address(),
                               .timeout = std::chrono::seconds(30)})
          .value();
  const std::jthread killer([&] {
    absl::SleepFor(kDuration / 2);
    victim.Kill();
  });
  const Tally tally = CallRepeatedly(kCallers, kDuration, [&] {
    const auto response = client.Estimate(known.request);
    if (!response.ok()) absl::FPrintF(stderr, "%s\n", response.status().ToString());
    return response.ok() && known.IsAnsweredBy(*response);
  });

  const int64_t victim_calls = victim.LogLines();  // a line a call
  absl::PrintF("%d calls answered, about %d of them by the replica that was killed\n",
               tally.succeeded, victim_calls);
  absl::PrintF("%d failed; p99 %.1f ms, longest %.1f ms\n", tally.failed, tally.PercentileMs(0.99),
               tally.PercentileMs(1));
  return tally.failed == 0 && victim_calls > tally.succeeded / 10;
}

}  // namespace meshplan::load
