#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "absl/strings/match.h"
#include "core/frameworks/megatron/writer.h"

namespace meshplan::megatron {

LaunchBuilder::LaunchBuilder(int version, std::span<const std::string> other_args)
    : version_(version) {
  constexpr size_t kUsualWords = 128;
  launch_.args.reserve(kUsualWords + other_args.size());
  for (const absl::string_view word : other_args) {
    if (!absl::StartsWith(word, "--") && !kept_.empty()) {
      kept_.back().values.push_back(word);
      continue;
    }
    const size_t equals = word.find('=');
    const FlagSpec* spec = FindFlag(word.substr(0, equals));
    kept_.push_back({spec != nullptr ? spec->name : word, {}, spec});
    if (spec != nullptr && equals != word.npos) kept_.back().values = {word.substr(equals + 1)};
  }
}

void LaunchBuilder::Append(absl::string_view flag, std::span<const absl::string_view> values) {
  launch_.args.emplace_back(flag);
  for (const absl::string_view value : values) launch_.args.emplace_back(value);
}

void LaunchBuilder::AddList(absl::string_view flag, std::span<const absl::string_view> values) {
  // Everything that is written exists in the newest version, which so needs no catalog.
  const FlagSpec* spec = version_ < kNewestMegatronVersion ? FindFlag(flag) : nullptr;
  const FlagChoice* choice =
      spec != nullptr && !values.empty() ? spec->FindChoice(values.front()) : nullptr;
  const bool lacks_choice = choice != nullptr && !choice->versions.Has(version_);
  if (lacks_choice || (spec != nullptr && !spec->versions.Has(version_))) {
    Unexpressed(absl::StrCat("Megatron core 0.", version_, " has no ", flag,
                             lacks_choice ? absl::StrCat(" ", choice->text) : ""));
    return;
  }
  Append(flag, values);
}

void LaunchBuilder::Add(absl::string_view flag, const absl::AlphaNum& value) {
  AddList(flag, std::array{value.Piece()});
}

void LaunchBuilder::AddIf(bool condition, absl::string_view flag) {
  if (condition) Add(flag);
}

void LaunchBuilder::AddSize(absl::string_view flag, int size) {
  if (size != 0) Add(flag, size);
}

void LaunchBuilder::AddReal(absl::string_view flag, double value) {
  std::array<char, 32> digits{};  // the shortest that read back as the same number
  const char* end = std::to_chars(digits.begin(), digits.end(), value).ptr;
  Add(flag, absl::string_view(digits.data(), end - digits.data()));
}

const LaunchBuilder::Kept* LaunchBuilder::FindKept(absl::string_view flag) const {
  const auto last = std::ranges::find(kept_.rbegin(), kept_.rend(), flag, &Kept::flag);
  return last != kept_.rend() ? &*last : nullptr;
}

absl::string_view LaunchBuilder::KeptValue(absl::string_view flag) const {
  const Kept* kept = FindKept(flag);
  return kept != nullptr && !kept->values.empty() ? kept->values.front() : "";
}

void LaunchBuilder::AddOrKeep(absl::string_view flag,
                              std::initializer_list<absl::string_view> values) {
  const Kept* given = FindKept(flag);
  AddList(flag, given != nullptr ? std::span(given->values) : std::span(values));
  for (Kept& kept : kept_) kept.placed |= kept.flag == flag;
}

void LaunchBuilder::Unexpressed(absl::string_view what) {
  if (std::ranges::find(launch_.unexpressed, what) == launch_.unexpressed.end()) {
    launch_.unexpressed.emplace_back(what);
  }
}

Launch LaunchBuilder::Finish() && {
  for (const Kept& kept : kept_) {
    const Role role = kept.spec != nullptr ? kept.spec->role : Role::kHarmless;
    if (kept.placed || role == Role::kReadAndKept) continue;
    if (role == Role::kRead) {
      Unexpressed(absl::StrCat(kept.flag,
                               " is left out of the other flags, as it would change "
                               "what was estimated"));
    } else {
      Append(kept.flag, kept.values);
    }
  }
  return std::move(launch_);
}

}  // namespace meshplan::megatron
