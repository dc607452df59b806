#pragma once

#include <optional>
#include <vector>

#include "client/cli/terminal/line.h"
#include "meshplan/v1/plan.pb.h"

namespace meshplan::cli {

struct PlanRow {
  Line label;
  const v1::Plan* plan;
  std::optional<double> slowdown;    // against the fastest plan
  std::optional<double> efficiency;  // of its GPU count
};

// One plan a row. A column that would say nothing, such as EP for a dense model, is left out.
Lines PlanTable(const std::vector<PlanRow>& rows);

}  // namespace meshplan::cli
