#include "client/cli/terminal/figures.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/base/numbers.h"

namespace meshplan::cli {

double ToGiB(int64_t bytes) { return static_cast<double>(bytes) / kGiB; }

std::string ShowGiB(int64_t bytes) { return absl::StrFormat("%.1f", ToGiB(bytes)); }

std::string ShowBytes(int64_t bytes) {
  if (bytes >= kGiB) return ShowGiB(bytes) + " GiB";
  return ShowDigits(static_cast<double>(bytes) / kMiB) + " MiB";
}

std::string ShowSeconds(double seconds) {
  if (seconds < 0.9995) return ShowDigits(1000 * seconds) + " ms";
  if (seconds < 999.5) return ShowDigits(seconds) + " s";
  return seconds < 7200 ? ShowDigits(seconds / 60) + " min" : ShowDigits(seconds / 3600) + " h";
}

std::string ShowAmount(double amount) {
  if (amount < 999.5) return ShowWhole(amount);
  for (const char* suffix : {"k", "M", "B"}) {
    amount /= 1000;
    if (amount < 999.5) return ShowDigits(amount) + suffix;
  }
  return ShowDigits(amount / 1000) + "T";
}

std::string ShowDigits(double number) {
  if (number == 0 || number >= 99.95) return ShowWhole(number);
  return absl::StrFormat("%.*f", number >= 9.995 ? 1 : number >= 0.9995 ? 2 : 3, number);
}

std::string ShowWhole(double number) {
  std::string digits = absl::StrFormat("%.0f", std::abs(number));
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return number <= -0.5 ? "-" + digits : digits;
}

std::string ShowPercent(double share) { return absl::StrFormat("%.1f%%", 100 * share); }

std::string ShowChange(double share) { return absl::StrFormat("%+.1f%%", 100 * share); }

std::string Counted(int64_t count, absl::string_view noun) {
  // Counts of GPUs and layers are typed back in, so they go without separators.
  const std::string number =
      count < 100'000 ? absl::StrCat(count) : ShowWhole(static_cast<double>(count));
  return absl::StrCat(number, " ", noun, count == 1 ? "" : "s");
}

}  // namespace meshplan::cli
