#include "client/cli/views/time_view.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/cli/terminal/figures.h"
#include "client/cli/terminal/table.h"

namespace meshplan::cli {
namespace {

constexpr TimePart kTimeParts[] = {
    {"compute", "compute", &v1::TimeBreakdown::compute_seconds},
    {"recompute", "recompute", &v1::TimeBreakdown::recompute_seconds},
    {"tp", "TP traffic", &v1::TimeBreakdown::tp_seconds},
    {"cp", "CP traffic", &v1::TimeBreakdown::cp_seconds},
    {"ep", "EP traffic", &v1::TimeBreakdown::ep_seconds},
    {"pp", "PP traffic", &v1::TimeBreakdown::pp_seconds},
    {"dp", "DP traffic", &v1::TimeBreakdown::dp_seconds},
    {"bubble", "pipeline bubble", &v1::TimeBreakdown::bubble_seconds},
    {"optimizer", "optimizer", &v1::TimeBreakdown::optimizer_seconds},
    {"offload", "offload", &v1::TimeBreakdown::offload_seconds},
    {"straggler", "stragglers", &v1::TimeBreakdown::straggler_seconds},
    {"launch", "kernel launches", &v1::TimeBreakdown::launch_seconds},
};

Line ShareBar(double share, Style style) {
  constexpr int kEighths = 8 * 50;
  constexpr const char* kEnds[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  const int eighths = std::clamp(static_cast<int>(std::lround(share * kEighths)), 1, kEighths);
  return Repeat("█", eighths / 8, style) + Line(kEnds[eighths % 8], style);
}

Table BreakdownTable(const v1::Time& time, bool verbose) {
  const auto seconds_of = [&](const TimePart& part) { return (time.breakdown().*part.seconds)(); };
  std::vector<TimePart> parts(std::begin(kTimeParts), std::end(kTimeParts));
  std::ranges::stable_sort(parts, std::greater(), seconds_of);

  Table table{{{"", Align::kLeft}, {}, {}, {"", Align::kLeft}}};
  const auto add = [&](const char* name, double seconds, Style style, const char* remark) {
    const double share = seconds / time.step_seconds();
    table.rows.push_back({name, ShowSeconds(seconds), ShowPercent(share),
                          ShareBar(share, style) + Line(remark, style)});
  };
  double rest = 0;
  for (const TimePart& part : parts) {
    const double seconds = seconds_of(part);
    const bool useful = part.seconds == &v1::TimeBreakdown::compute_seconds;
    if (seconds <= (verbose ? 0 : 0.01 * time.step_seconds())) {
      rest += seconds;
    } else if (!useful && time.bottleneck() == part.key) {
      add(part.name, seconds, Style::kYellow, " bottleneck");
    } else {
      add(part.name, seconds, useful ? Style::kGreen : Style::kBlue, "");
    }
  }
  if (rest > 0.0005 * time.step_seconds()) add("the rest", rest, Style::kDim, "");
  return table;
}

}  // namespace

std::span<const TimePart> TimeParts() { return kTimeParts; }

Lines TimeView(const v1::Time& time, bool verbose) {
  Lines lines =
      Facts("Step", {Bold(ShowSeconds(time.step_seconds())) +
                         Dim(absl::StrCat(" (likely ", ShowSeconds(time.step_seconds_low()), " to ",
                                          ShowSeconds(time.step_seconds_high()), ")")),
                     ShowAmount(time.tokens_per_second()) + " tokens/s",
                     ShowDigits(time.model_flops_per_second_per_gpu() / 1e12) + " TFLOP/s a GPU",
                     "MFU " + ShowPercent(time.mfu())});
  Append(lines, Draw(BreakdownTable(time, verbose)));
  return lines;
}

Lines RunView(const v1::Plan& plan) {
  if (!plan.has_run()) return {};
  const v1::RunCost& run = plan.run();
  Lines facts = {Bold(ShowDigits(run.days()) + " days"),
                 ShowDigits(run.gpu_hours()) + " GPU-hours"};
  if (run.has_cost()) facts.emplace_back("cost " + ShowDigits(run.cost()));
  facts.emplace_back(Counted(run.steps(), "step"));
  facts.emplace_back(absl::StrCat("goodput ", ShowPercent(run.goodput()),
                                  " with a checkpoint every ",
                                  ShowSeconds(run.checkpoint_interval_seconds())));
  return Facts("Run", facts);
}

}  // namespace meshplan::cli
