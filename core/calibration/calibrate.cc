#include "core/calibration/calibrate.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/calibration/fit.h"
#include "core/calibration/readings.h"
#include "core/calibration/telemetry.h"

namespace meshplan {
namespace {

// The log odds by which the other transport must win, as much else can slow one run.
constexpr double kSwitchLogOdds = 4;
constexpr double kSuspicionLogOdds = 1;
// A smaller relative change of a constant is not worth making.
constexpr double kSmallestChange = 1e-3;
constexpr double kPoorFitError = 0.15;

Transport OtherTransport(Transport transport) {
  return transport == Transport::kTcp ? Transport::kRdma : Transport::kTcp;
}

// A cluster with no network stays as it is.
Cluster WithTransport(Cluster cluster, Transport transport) {
  if (cluster.tiers.back().transport == transport) return cluster;
  SetNetworkTransport(transport, cluster).IgnoreError();
  return cluster;
}

bool CrossesNetwork(const Observation& observation) {
  const auto seconds = [&](Transport transport) {
    return PredictSeconds(observation.work, WithTransport(observation.cluster, transport));
  };
  return seconds(Transport::kRdma) != seconds(Transport::kTcp);
}

// A figure that a cluster file shows well.
double FourDigits(double value) {
  return absl::SimpleAtod(absl::StrFormat("%.4g", value), &value) ? value : 0;
}

// Takes a cluster from its starting point to its fit.
class Calibrator {
 public:
  Calibrator(const Cluster& start, std::vector<Readings> files, std::function<bool()> should_stop)
      : start_(start), files_(std::move(files)), result_{.cluster = start} {
    options_.should_stop = std::move(should_stop);
    for (const Readings& file : files_) {
      result_.files.push_back(file.report);
      result_.warnings.insert(result_.warnings.end(), file.warnings.begin(), file.warnings.end());
      for (const Timing& timing : file.timings) timings_.push_back(&timing);
    }
  }

  absl::StatusOr<Calibration> Run() && {
    ApplyTelemetry();
    ASSIGN_OR_RETURN(const Fit fit, FitWithBestTransport());
    for (const FittedConstant& constant : fit.constants) Set(*constant.info, constant.value);
    ReportChanges();
    ReportError("step_time",
                [](const TimedWork& work) { return std::holds_alternative<Setup>(work); });
    ReportError("collective_time",
                [](const TimedWork& work) { return std::holds_alternative<CollectiveCall>(work); });
    return std::move(result_);
  }

 private:
  Transport transport() const { return result_.cluster.tiers.back().transport; }

  void Warn(std::string code, std::string message) {
    result_.warnings.push_back({std::move(code), std::move(message), "cluster"});
  }

  void Set(const ConstantInfo& info, double value) {
    if (std::abs(value / (start_.constants.*info.member) - 1) < kSmallestChange) return;
    result_.cluster.constants.*info.member = std::clamp(FourDigits(value), info.min, info.max);
  }

  void ApplyTelemetry() {
    const std::optional<double> spread = MeasuredSpeedSpread(files_, start_);
    const std::optional<double> context = MeasuredContextBytes(files_, start_, result_.warnings);
    for (const ConstantInfo& info : KnownConstants()) {
      if (spread && info.member == &Constants::speed_spread) Set(info, *spread);
      if (context && info.member == &Constants::context_bytes) Set(info, *context);
    }
    // Step times cannot tell a wider spread from slower kernels, so a measured one stays.
    options_.share = [measured = spread.has_value()](const ConstantInfo& info, const Observation&) {
      const bool fixed = measured && info.member == &Constants::speed_spread;
      return fixed ? std::nullopt : std::optional<std::string>("");
    };
  }

  // The timing on `constants`, and on `transport` unless its file named one.
  static Observation On(const Timing& timing, Transport transport, const Constants& constants) {
    Observation observation = timing.observation;
    observation.cluster = WithTransport(observation.cluster, timing.transport.value_or(transport));
    observation.cluster.constants = constants;
    return observation;
  }

  absl::StatusOr<Fit> FitOn(Transport transport) const {
    std::vector<Observation> observations;
    observations.reserve(timings_.size());
    for (const Timing* timing : timings_) {
      observations.push_back(On(*timing, transport, result_.cluster.constants));
    }
    return FitConstants(observations, options_);
  }

  // RDMA or TCP is a choice that no constant can slide into, so each is fitted and the two
  // compared.
  absl::StatusOr<Fit> FitWithBestTransport() {
    const Transport other = OtherTransport(transport());
    int unsaid = 0;
    int said_same = 0;
    int said_other = 0;
    for (const Timing* timing : timings_) {
      if (options_.should_stop && options_.should_stop()) break;
      if (!CrossesNetwork(timing->observation)) continue;
      ++(!timing->transport ? unsaid : timing->transport == other ? said_other : said_same);
    }
    ASSIGN_OR_RETURN(Fit fit, FitOn(transport()));
    double log_odds = 0;
    Fit other_fit = fit;
    if (unsaid > 0) {
      ASSIGN_OR_RETURN(other_fit, FitOn(other));
      log_odds = fit.cost - other_fit.cost;
    }
    const bool told = said_other > 0 && said_same == 0;
    if (log_odds + (told ? 2 * kSwitchLogOdds : 0) > kSwitchLogOdds) {
      SwitchTransport(other, told);
      return other_fit;
    }
    if (other == Transport::kTcp && (said_other > 0 || log_odds > kSuspicionLogOdds)) {
      Warn("tcp_suspected",
           "Some of these measurements point to NCCL over TCP, but not enough of them, so the "
           "cluster keeps RDMA. Run all_reduce_perf on two nodes and calibrate with its output.");
    }
    return fit;
  }

  void SwitchTransport(Transport other, bool told) {
    result_.cluster = WithTransport(result_.cluster, other);
    result_.cluster.validated = false;
    const absl::string_view evidence = told ? "the files say" : "the times between nodes show";
    if (other == Transport::kRdma) {
      return Warn("rdma_restored", absl::StrCat("NCCL runs over RDMA, as ", evidence,
                                                ", so the calibrated cluster no longer uses TCP."));
    }
    Warn("tcp_fallback",
         absl::StrCat("NCCL has fallen back to TCP sockets between nodes, as ", evidence,
                      ", and the calibrated cluster plans for that. RDMA is many times faster: "
                      "load the site's NCCL network plugin, and check that NCCL_DEBUG=INFO no "
                      "longer prints 'Using network Socket'."));
  }

  void ReportChanges() {
    for (const ConstantInfo& info : KnownConstants()) {
      const double before = start_.constants.*info.member;
      const double after = result_.cluster.constants.*info.member;
      if (after != before) result_.changes.push_back({std::string(info.name), before, after});
    }
    const auto other_rate = [&](const Timing* timing) {
      return timing->observation.cluster.tiers.back().gpu_bytes_per_second !=
             start_.tiers.back().gpu_bytes_per_second;
    };
    if (std::ranges::any_of(timings_, other_rate)) {
      Warn("other_network_rate",
           "Some runs give another node_network_gbps than the cluster has. They were fitted at "
           "their own rate; the calibrated cluster keeps its own.");
    }
  }

  void ReportError(std::string quantity, bool (*belongs)(const TimedWork&)) {
    FitError error{.quantity = std::move(quantity)};
    for (const Timing* timing : timings_) {
      if (!belongs(timing->observation.work)) continue;
      const auto gap = [&](const Cluster& cluster) {
        return std::abs(
            PredictSeconds(timing->observation.work, cluster) / timing->observation.seconds - 1);
      };
      const Cluster after = On(*timing, transport(), result_.cluster.constants).cluster;
      // "Before" is what the user was told, so it has the old transport too.
      const bool follows = timing->transport.value_or(transport()) == transport();
      error.before +=
          gap(follows ? WithTransport(timing->observation.cluster, start_.tiers.back().transport)
                      : On(*timing, transport(), start_.constants).cluster);
      error.after += gap(after);
      ++error.measurements;
    }
    if (error.measurements == 0) return;
    error.before /= error.measurements;
    error.after /= error.measurements;
    if (error.after > kPoorFitError) {
      Warn("poor_fit", absl::StrFormat("The error in %s is still %.0f%%. Check that the starting "
                                       "cluster has the right GPUs, nodes and network.",
                                       error.quantity, 100 * error.after));
    }
    result_.errors.push_back(std::move(error));
  }

  const Cluster& start_;
  const std::vector<Readings> files_;
  std::vector<const Timing*> timings_;
  FitOptions options_;
  Calibration result_;
};

}  // namespace

absl::StatusOr<Calibration> Calibrate(const Cluster& start, std::span<const MeasurementFile> files,
                                      const std::function<bool()>& should_stop) {
  if (files.empty()) {
    return BadInput("files",
                    "give a training log, run records, nccl-tests output or DCGM telemetry");
  }
  std::vector<Readings> readings;
  size_t timings = 0;
  for (const MeasurementFile& file : files) {
    if (should_stop && should_stop())
      return absl::DeadlineExceededError("out of time for the files");
    ASSIGN_OR_RETURN(readings.emplace_back(), ReadMeasurements(file, start));
    timings += readings.back().timings.size();
    if (timings > kMaxTimings) {
      return BadInput("files", absl::StrCat("over ", kMaxTimings, " timings; give fewer at once"));
    }
  }
  return Calibrator(start, std::move(readings), should_stop).Run();
}

}  // namespace meshplan
