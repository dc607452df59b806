#include "core/frameworks/megatron/flags.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/text.h"

namespace meshplan::megatron {
namespace {

constexpr int kLargestFlagInt = 1 << 28;
constexpr size_t kMaxFlagWarnings = 100;

}  // namespace

void Findings::Fail(absl::string_view flag, absl::string_view message) {
  if (status_.ok()) status_ = BadInput(flag, message);
}

void Findings::Refuse(absl::string_view flag, absl::string_view message) {
  if (refusals_ == Refusals::kFail) Fail(flag, message);
  if (refusals_ == Refusals::kWarn) Warn("framework_refuses", flag, message);
}

void Findings::Refuse(const absl::Status& refusal) {
  const std::string flag = FieldOf(refusal);
  Refuse(flag, absl::StripPrefix(refusal.message(), absl::StrCat(flag, ": ")));
}

void Findings::Warn(absl::string_view code, absl::string_view flag, absl::string_view message) {
  if (warnings_.size() >= kMaxFlagWarnings) {
    Fail(flag, absl::StrCat("over ", kMaxFlagWarnings,
                            " warnings so far; check that these are Megatron's flags"));
    return;
  }
  Warning warning{std::string(code), std::string(message), std::string(flag)};
  if (std::ranges::find(warnings_, warning) == warnings_.end()) {
    warnings_.push_back(std::move(warning));
  }
}

void Flags::Set(const FlagSpec& spec, Given given) {
  for (const absl::string_view meaning : spec.means) {
    const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(meaning, '=');
    if (parts.second.empty()) {
      given_[parts.first] = given;
    } else {
      given_.try_emplace(parts.first, Given{{std::string(parts.second)}, given.unresolved});
    }
  }
  given_[spec.name] = std::move(given);
}

void Flags::Erase(absl::string_view flag) { given_.erase(flag); }

void Flags::Inherit(const Flags& lower) { given_.insert(lower.given_.begin(), lower.given_.end()); }

bool Flags::IsPending(absl::string_view flag) const {
  const auto found = given_.find(flag);
  return found != given_.end() && !found->second.unresolved.empty();
}

absl::string_view Flags::Peek(absl::string_view flag) const {
  const auto found = given_.find(flag);
  if (found == given_.end() || found->second.values.empty() || IsPending(flag)) return "";
  return found->second.values.front();
}

const Flags::Given* Flags::Find(absl::string_view flag) const {
  const auto found = given_.find(flag);
  if (found == given_.end()) return nullptr;
  const std::string& unresolved = found->second.unresolved;
  if (unresolved.empty()) return &found->second;
  const bool is_name = !absl::StrContains(unresolved, '(') && !absl::StrContains(unresolved, '`');
  findings_.Fail(flag, absl::StrCat("depends on ", Quoted(unresolved),
                                    ", which the script does not give; supply it with --set ",
                                    is_name ? unresolved.substr(0, 64) : "NAME", "=VALUE"));
  return nullptr;
}

std::span<const std::string> Flags::List(absl::string_view flag) const {
  const Given* given = Find(flag);
  return given != nullptr ? std::span(given->values) : std::span<const std::string>();
}

absl::string_view Flags::Text(absl::string_view flag, absl::string_view fallback) const {
  const std::span<const std::string> values = List(flag);
  return values.empty() ? fallback : absl::string_view(values.front());
}

std::optional<double> Flags::Real(absl::string_view flag) const {
  if (List(flag).empty()) return std::nullopt;
  const std::optional<double> number = ParseNumber(Text(flag));
  if (!number) findings_.Fail(flag, absl::StrCat(Quoted(Text(flag)), " is not a number"));
  return number;
}

std::optional<int> Flags::Int(absl::string_view flag) const {
  const std::optional<double> number = Real(flag);
  if (!number) return std::nullopt;
  if (std::abs(*number) <= kLargestFlagInt && *number == std::trunc(*number)) {
    return static_cast<int>(*number);
  }
  findings_.Fail(flag, absl::StrCat(Quoted(Text(flag)), " is not a whole number of at most ",
                                    kLargestFlagInt));
  return std::nullopt;
}

std::optional<int> Flags::Count(absl::string_view flag) const {
  const std::optional<int> number = Int(flag);
  if (!number || *number >= 1) return number;
  findings_.Fail(flag, absl::StrCat(*number, " is too small; give 1 or more"));
  return std::nullopt;
}

int Flags::RequiredCount(absl::string_view flag) const {
  const std::optional<int> number = Count(flag);
  if (!number) findings_.Fail(flag, "is required; add it to the flags, or give it beside them");
  return number.value_or(1);
}

std::optional<double> ParseNumber(absl::string_view text) {
  double number = 0;
  if (absl::StrContains(text, 'x') ||
      !absl::SimpleAtod(absl::StrReplaceAll(text, {{"_", ""}}), &number) ||
      !std::isfinite(number)) {
    return std::nullopt;
  }
  return number;
}

void WarnIfNotModelled(const FlagSpec& spec, const Flags::Given& given, Findings& findings) {
  if (spec.role != Role::kNotModelled && spec.role != Role::kNotModelledTied) return;
  const auto is_given = [&](absl::string_view value) {
    const std::optional<double> number = ParseNumber(value);
    return value == given.values.front() || (number && number == ParseNumber(given.values.front()));
  };
  if (given.values.size() == 1 && std::ranges::any_of(spec.defaults, is_given)) return;
  findings.NotModelled(
      spec.name,
      absl::StrCat(spec.name, " can change memory or time, and is not modelled",
                   spec.role == Role::kNotModelledTied ? "; launches leave it out" : ""));
}

}  // namespace meshplan::megatron
