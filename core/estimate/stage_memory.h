#pragma once

#include <vector>

#include "core/estimate/estimate.h"
#include "core/estimate/step_model.h"

namespace meshplan {

struct MemoryReport {
  std::vector<StageMemory> stages;
  int64_t host_bytes = 0;  // of the fullest node
};

// Each rank's memory at its peak, by part and, with `explain`, by module.
MemoryReport ReportMemory(StepModel& step, bool explain);

}  // namespace meshplan
