#pragma once

#include <span>

#include "client/cli/views/view.h"
#include "meshplan/v1/plan.pb.h"

namespace meshplan::cli {

struct TimePart {
  const char* key;  // as in Time.bottleneck
  const char* name;
  double (v1::TimeBreakdown::*seconds)() const;
};

std::span<const TimePart> TimeParts();

// The step, its throughput, and a bar for each part. The smallest are left out unless `verbose`.
Lines TimeView(const v1::Time& time, bool verbose);

// Nothing unless a whole run was costed.
Lines RunView(const v1::Plan& plan);

}  // namespace meshplan::cli
