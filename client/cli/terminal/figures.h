#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

// Numbers as people read them: about three digits, with the unit.
namespace meshplan::cli {

double ToGiB(int64_t bytes);

std::string ShowGiB(int64_t bytes);       // "71.2", for where the unit is already said
std::string ShowBytes(int64_t bytes);     // "71.2 GiB", "310 MiB"
std::string ShowSeconds(double seconds);  // "850 ms", "12.3 s", "42.0 min"
std::string ShowAmount(double amount);    // "950", "12.3k", "671B", "15.0T"
std::string ShowDigits(double number);    // "0.420", "4.20", "420", "42,000"
std::string ShowWhole(double number);     // "1,234,567"
std::string ShowPercent(double share);    // "42.0%"
std::string ShowChange(double share);     // "+4.2%"

// "1 layer", "2 layers".
std::string Counted(int64_t count, absl::string_view noun);

}  // namespace meshplan::cli
