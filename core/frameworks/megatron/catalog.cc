#include "core/frameworks/megatron/catalog.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/embedded_file.h"

namespace meshplan {

std::span<const EmbeddedFile> MegatronFlagFiles();

namespace megatron {
namespace {

using Halves = std::pair<absl::string_view, absl::string_view>;

constexpr std::pair<absl::string_view, Role> kSections[] = {
    {"[read]", Role::kRead},
    {"[read, kept]", Role::kReadAndKept},
    {"[harmless]", Role::kHarmless},
    {"[harmless, tied]", Role::kHarmlessTied},
    {"[not modelled]", Role::kNotModelled},
    {"[not modelled, tied]", Role::kNotModelledTied},
};

// Takes "@16-18", "@16-" or "@fork" off the end of a name.
FlagChoice SplitVersions(absl::string_view word) {
  const Halves parts = absl::StrSplit(word, '@');
  if (parts.second == "fork") return {parts.first, {.first = 1, .last = 0}};
  const Halves range = absl::StrSplit(parts.second, '-');
  Versions versions;
  if (int first = 0; absl::SimpleAtoi(range.first, &first)) versions.first = first;
  if (int last = 0; absl::SimpleAtoi(range.second, &last)) versions.last = last;
  return {parts.first, versions};
}

void ReadValues(absl::string_view values, FlagSpec& spec) {
  const bool any_number = absl::ConsumeSuffix(&values, "*");
  const bool several = absl::ConsumeSuffix(&values, "+") || any_number;
  spec.min_values = any_number ? 0 : 1;
  spec.max_values = several ? std::numeric_limits<int>::max() : 1;
  if (values == "INT") {
    spec.type = ValueType::kInt;
  } else if (values == "FLOAT") {
    spec.type = ValueType::kFloat;
  } else if (values != "TEXT") {
    for (const absl::string_view choice : absl::StrSplit(values, '|')) {
      spec.choices.push_back(SplitVersions(choice));
    }
  }
}

FlagSpec ReadSpec(absl::string_view line, Role role) {
  FlagSpec spec{.role = role};
  for (absl::string_view word : absl::StrSplit(line, ' ')) {
    if (spec.name.empty()) {
      const FlagChoice name = SplitVersions(word);
      spec.name = name.text;
      spec.versions = name.versions;
    } else if (absl::ConsumePrefix(&word, "default=")) {
      spec.defaults = absl::StrSplit(word, ',');
    } else if (absl::ConsumePrefix(&word, "dump=")) {
      spec.dump_names = absl::StrSplit(word, ',');
    } else if (absl::ConsumePrefix(&word, "means=")) {
      spec.means = absl::StrSplit(word, ',');
    } else {
      ReadValues(word, spec);
    }
  }
  return spec;
}

std::vector<FlagSpec> ReadCatalog(absl::string_view text) {
  std::vector<FlagSpec> specs;
  Role role = Role::kRead;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    if (absl::StartsWith(line, "--")) {
      specs.push_back(ReadSpec(line, role));
      continue;
    }
    for (const auto& [heading, section_role] : kSections) {
      if (line == heading) role = section_role;
    }
  }
  std::ranges::sort(specs, {}, &FlagSpec::name);
  return specs;
}

}  // namespace

const FlagChoice* FlagSpec::FindChoice(absl::string_view text) const {
  const auto found = std::ranges::find(choices, text, &FlagChoice::text);
  return found != choices.end() ? &*found : nullptr;
}

std::span<const FlagSpec> AllFlags() {
  static const std::vector<FlagSpec> kSpecs = ReadCatalog(MegatronFlagFiles().front().contents);
  return kSpecs;
}

const FlagSpec* FindFlag(absl::string_view name) {
  const std::span<const FlagSpec> specs = AllFlags();
  const auto found = std::ranges::lower_bound(specs, name, {}, &FlagSpec::name);
  return found != specs.end() && found->name == name ? &*found : nullptr;
}

}  // namespace megatron
}  // namespace meshplan
