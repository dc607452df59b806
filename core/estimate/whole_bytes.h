#pragma once

#include <algorithm>
#include <cstdint>

namespace meshplan {

// Absurd jobs stop at an exbibyte, so that sums of such figures still fit 64 bits.
inline int64_t WholeBytes(double bytes) { return static_cast<int64_t>(std::min(bytes, 0x1p60)); }

}  // namespace meshplan
