#pragma once

#include "core/cluster/cluster.h"

namespace meshplan {

// What micro-benchmarks alone say of an architecture: where the catalog's fit starts.
Constants PriorConstants(Architecture architecture);

// Its section in the catalog's files of constants.
absl::string_view SectionOf(Architecture architecture);

}  // namespace meshplan
