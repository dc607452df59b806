#pragma once

#include <string>

#include "core/layout/layout.h"

namespace meshplan {

// What to do to `from` to get `to`, for people: "TP 4, recompute 2 layers a chunk".
std::string DescribeChange(const Layout& from, const Layout& to);

}  // namespace meshplan
