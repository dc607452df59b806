#pragma once

#include "core/search/search.h"

namespace meshplan {

// A small problem, the same for a seed on every machine: any mix of layer kinds, one or two pools
// with a few counts, random options and pins, and a budget that some layouts exceed.
SearchProblem RandomProblem(int seed);

}  // namespace meshplan
