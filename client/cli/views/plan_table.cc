#include "client/cli/views/plan_table.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>

#include "absl/strings/str_cat.h"
#include "client/cli/terminal/figures.h"
#include "client/cli/terminal/table.h"
#include "client/cli/views/layout_text.h"

namespace meshplan::cli {
namespace {

enum class Shown : uint8_t { kAlways, kUnlessAllOne, kUnlessAllAlike, kWithExperts };

struct PlanColumn {
  Column column;
  std::function<Line(const PlanRow&)> cell;
  Shown shown = Shown::kAlways;
};

auto LayoutCell(int (v1::Layout::*size)() const) {
  return [size](const PlanRow& row) { return absl::StrCat((row.plan->layout().*size)()); };
}

auto RunCell(double (v1::RunCost::*figure)() const, std::string (*show)(double)) {
  return [=](const PlanRow& row) {
    const double value = (row.plan->run().*figure)();
    return value > 0 ? show(value) : "";
  };
}

Line MemoryCell(const PlanRow& row) {
  return {ShowGiB(row.plan->memory().required_bytes()),
          row.plan->fits() ? Style::kPlain : Style::kRed};
}

Line SlowdownCell(const PlanRow& row) {
  if (!row.slowdown) return {};
  return *row.slowdown == 0 ? Line("best", Style::kGreen) : Line(ShowChange(*row.slowdown));
}

std::vector<PlanColumn> PlanColumns() {
  using Row = const PlanRow&;
  return {
      {{""}, &PlanRow::label},
      {{"Cluster", Align::kLeft},
       [](Row row) { return row.plan->cluster(); },
       Shown::kUnlessAllAlike},
      {{"GPUs"}, LayoutCell(&v1::Layout::gpus), Shown::kUnlessAllAlike},
      {{"Batch"},
       [](Row row) { return absl::StrCat(row.plan->global_batch_size()); },
       Shown::kUnlessAllAlike},
      {{"TP"}, LayoutCell(&v1::Layout::tp)},
      {{"CP"}, LayoutCell(&v1::Layout::cp), Shown::kUnlessAllOne},
      {{"PP"}, LayoutCell(&v1::Layout::pp)},
      {{"VPP"}, LayoutCell(&v1::Layout::vpp), Shown::kUnlessAllOne},
      {{"EP"}, LayoutCell(&v1::Layout::ep), Shown::kUnlessAllOne},
      {{"ETP"}, LayoutCell(&v1::Layout::etp), Shown::kWithExperts},
      {{.header = "DP", .spare = true}, LayoutCell(&v1::Layout::dp)},
      {{"MBS"}, LayoutCell(&v1::Layout::micro_batch_size)},
      {{"ZeRO"}, LayoutCell(&v1::Layout::zero_stage)},
      {{"Recompute", Align::kLeft},
       [](Row row) { return RecomputeText(row.plan->layout().recompute(), /*brief=*/true); }},
      {{"Also", Align::kLeft}, [](Row row) { return RareChoicesText(row.plan->layout()); }},
      {{"GiB"}, MemoryCell},
      {{"Step"}, [](Row row) { return ShowSeconds(row.plan->time().step_seconds()); }},
      {{"Slower"}, SlowdownCell},
      {{"Tokens/s"}, [](Row row) { return ShowAmount(row.plan->time().tokens_per_second()); }},
      {{"Eff."}, [](Row row) { return row.efficiency ? ShowPercent(*row.efficiency) : ""; }},
      {{.header = "MFU", .spare = true},
       [](Row row) { return ShowPercent(row.plan->time().mfu()); }},
      {{"Days"}, RunCell(&v1::RunCost::days, ShowDigits)},
      {{.header = "GPU-h", .spare = true}, RunCell(&v1::RunCost::gpu_hours, ShowAmount)},
      {{"Cost"}, RunCell(&v1::RunCost::cost, ShowAmount)},
  };
}

bool SaysSomething(const PlanColumn& column, const std::vector<PlanRow>& rows) {
  const auto text = [&](const PlanRow& row) { return column.cell(row).Render(/*colour=*/false); };
  return std::ranges::any_of(rows, [&](const PlanRow& row) {
    switch (column.shown) {
      case Shown::kUnlessAllOne:
        return text(row) != "1";
      case Shown::kUnlessAllAlike:
        return text(row) != text(rows.front());
      case Shown::kWithExperts:
        return text(row) != "1" && row.plan->layout().ep() > 1;
      default:
        return true;
    }
  });
}

}  // namespace

Lines PlanTable(const std::vector<PlanRow>& rows) {
  Table table{.rows = std::vector<Lines>(rows.size())};
  for (const PlanColumn& column : PlanColumns()) {
    if (!SaysSomething(column, rows)) continue;
    table.columns.push_back(column.column);
    for (size_t i = 0; i < rows.size(); ++i) table.rows[i].push_back(column.cell(rows[i]));
  }
  return Draw(table);
}

}  // namespace meshplan::cli
