#include "core/frameworks/megatron/patterns.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/limits.h"
#include "core/base/text.h"

namespace meshplan::megatron {
namespace {

// Several times what the most layers and chunks take, written out or expanded.
constexpr size_t kLongestPattern = 1 << 16;

std::optional<int> ConsumeNumber(absl::string_view& text) {
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  int number = 0;
  if (!absl::SimpleAtoi(text.substr(0, digits), &number)) return std::nullopt;
  text.remove_prefix(digits);
  return number;
}

// sum = product {"+" product}; product = atom {"*" atom};
// atom = number | "(" sum ")" | "[" [sum {"," sum} [","]] "]"
class ListParser {
 public:
  explicit ListParser(absl::string_view text) : rest_(text) {}

  std::optional<std::vector<int>> Parse() {
    Value value = Sum(0);
    if (failed_ || !rest_.empty() || !value.is_list) return std::nullopt;
    return std::move(value.items);
  }

 private:
  struct Value {
    bool is_list = false;
    int64_t number = 0;
    std::vector<int> items;
  };

  bool Eat(absl::string_view token) { return !failed_ && absl::ConsumePrefix(&rest_, token); }
  bool Require(bool condition) {
    failed_ |= !condition;
    return !failed_;
  }
  bool RequireSmall(int64_t size) { return Require(size <= limits::kLayers); }

  Value Sum(int depth) {
    Value sum = Product(depth);
    while (Eat("+")) {
      const Value term = Product(depth);
      sum.number += term.number;
      sum.items.insert(sum.items.end(), term.items.begin(), term.items.end());
      Require(sum.is_list == term.is_list);
      RequireSmall(sum.number + std::ssize(sum.items));
    }
    return sum;
  }

  Value Product(int depth) {
    Value product = Atom(depth);
    while (Eat("*")) {
      Value factor = Atom(depth);
      if (factor.is_list) std::swap(product, factor);
      if (!Require(!factor.is_list) ||
          !RequireSmall((product.number + std::ssize(product.items)) * factor.number)) {
        break;
      }
      product.number *= factor.number;
      const std::vector<int> once = std::exchange(product.items, {});
      for (int64_t i = 0; i < factor.number && !once.empty(); ++i) {
        product.items.insert(product.items.end(), once.begin(), once.end());
      }
    }
    return product;
  }

  Value Atom(int depth) {
    if (!Require(depth < limits::kNestingDepth)) return {};
    if (Eat("(")) {
      Value inner = Sum(depth + 1);
      Require(Eat(")"));
      return inner;
    }
    if (Eat("[")) return List(depth + 1);
    const std::optional<int> number = ConsumeNumber(rest_);
    Require(number && *number <= limits::kLayers);
    return {.number = failed_ ? 0 : number.value_or(0)};
  }

  Value List(int depth) {
    Value list{.is_list = true};
    while (!failed_ && !Eat("]")) {
      const Value item = Sum(depth);
      list.items.push_back(static_cast<int>(item.number));
      Require(!item.is_list && (Eat(",") || absl::StartsWith(rest_, "]")));
      RequireSmall(std::ssize(list.items));
    }
    return list;
  }

  absl::string_view rest_;
  bool failed_ = false;
};

// Replaces each "(unit)*n" or, without `groups`, each "c*n". Megatron makes these same two passes,
// which is why groups do not nest.
std::optional<std::string> ExpandRepeats(absl::string_view text, bool groups) {
  std::string expanded;
  while (!text.empty()) {
    const bool opens = groups && text.front() == '(';
    const size_t length = opens ? std::min(text.find(')'), text.size() - 1) + 1 : 1;
    absl::string_view rest = text.substr(length);
    const bool repeats = opens == groups && length != 2 && absl::ConsumePrefix(&rest, "*");
    const std::optional<int> count = repeats ? ConsumeNumber(rest) : std::nullopt;
    if (!count) {
      if (opens) return std::nullopt;
      expanded += text.front();
      text.remove_prefix(1);
      continue;
    }
    const absl::string_view unit = opens ? text.substr(1, length - 2) : text.substr(0, 1);
    if (expanded.size() + unit.size() * *count > kLongestPattern) return std::nullopt;
    for (int i = 0; i < *count; ++i) absl::StrAppend(&expanded, unit);
    text = rest;
  }
  return expanded;
}

std::string Repeated(absl::string_view letter, int count) {
  if (count == 0) return "";
  return count == 1 ? std::string(letter) : absl::StrCat(letter, "*", count);
}

// Calls `visit` with each item and the number of times that it stands in a row.
template <class Item, class Visit>
void ForEachRun(std::span<const Item> items, Visit visit) {
  for (auto run = items.begin(); run != items.end();) {
    const auto end = std::find_if(run, items.end(), [&](const Item& item) { return item != *run; });
    visit(*run, static_cast<int>(end - run));
    run = end;
  }
}

// Turns one of the pattern's Mamba layers into `letter` after every `gap` of them.
void Scatter(char letter, double gap, std::string& pattern) {
  double until_next = gap;
  for (char& layer : pattern) {
    if (layer != 'M') continue;
    if (until_next < 0.5) {
      layer = letter;
      until_next += gap;
    } else {
      until_next -= 1;
    }
  }
}

}  // namespace

absl::StatusOr<std::vector<int>> ParseLayerList(absl::string_view flag, absl::string_view text) {
  std::optional<std::vector<int>> list;
  if (text.size() <= kLongestPattern) list = ListParser(text).Parse();
  if (list) return *std::move(list);
  return BadInput(flag, absl::StrCat(Quoted(text), " is not a list of at most ", limits::kLayers,
                                     " layers; write it like ([0]*3+[1]*58)"));
}

std::string FormatLayerList(std::span<const int> list) {
  size_t period = 1;
  while (period < list.size() && (list.size() % period != 0 ||
                                  !std::equal(list.begin() + period, list.end(), list.begin()))) {
    ++period;
  }
  std::vector<std::string> runs;
  ForEachRun(list.first(std::min(period, list.size())), [&](int item, int count) {
    runs.push_back(Repeated(absl::StrCat("[", item, "]"), count));
  });
  return Repeated(absl::StrCat("(", absl::StrJoin(runs, "+"), ")"),
                  static_cast<int>(list.size() / period));
}

absl::StatusOr<std::vector<std::string>> ParseStages(absl::string_view flag,
                                                     absl::string_view text) {
  std::optional<std::string> letters;
  if (text.size() <= kLongestPattern) {
    letters = ExpandRepeats(absl::StrReplaceAll(text, {{",", ""}}), /*groups=*/true);
  }
  if (letters) letters = ExpandRepeats(*letters, /*groups=*/false);
  if (!letters || letters->find_first_not_of("EtmL|") != std::string::npos) {
    return BadInput(flag, absl::StrCat(Quoted(text),
                                       " is not a layout; write E, t, m, L and |, repeated as in "
                                       "Et*3|(t*4|)*14t*2mL, with no spaces or nested groups"));
  }
  return std::vector<std::string>(absl::StrSplit(*letters, '|'));
}

std::string FormatStages(std::span<const int> chunk_layers, int mtp_chunk, int mtp_layers) {
  std::vector<std::string> stages;
  stages.reserve(chunk_layers.size());
  for (const int layers : chunk_layers) stages.push_back(Repeated("t", layers));
  stages[mtp_chunk].append(mtp_layers, 'm');
  stages.front().insert(0, "E");
  const std::string last = std::move(stages.back());
  stages.pop_back();
  std::string text;
  ForEachRun<std::string>(stages, [&](const std::string& stage, int count) {
    text += count == 1 ? stage + "|" : absl::StrCat("(", stage, "|)*", count);
  });
  return absl::StrCat(text, last, "L");
}

absl::StatusOr<HybridPattern> ParseHybridPattern(absl::string_view flag, absl::string_view text) {
  if (text.size() > kLongestPattern || text.find_first_not_of("MG*D+-E|/") != text.npos) {
    return BadInput(flag, absl::StrCat(Quoted(text),
                                       " is not a pattern; write M, G, *, D, +, - or "
                                       "E for each layer, | between stages, and / "
                                       "before each MTP depth"));
  }
  const std::vector<absl::string_view> parts = absl::StrSplit(text, '/');
  HybridPattern pattern;
  for (const absl::string_view segment : absl::StrSplit(parts.front(), '|')) {
    absl::StrAppend(&pattern.layers, segment);
    pattern.segments.push_back(static_cast<int>(segment.size()));
  }
  for (const absl::string_view depth : std::span(parts).subspan(1)) {
    if (depth != parts[1] || absl::StrContains(depth, '|')) {
      return BadInput(flag, "every MTP depth after a / must have the same layers, and no |");
    }
    pattern.mtp_block = std::string(depth);
    pattern.mtp_layers += depth.empty() ? 0 : 1;
  }
  return pattern;
}

std::string HybridPatternFromRatios(int layers, double attention_ratio, double mlp_ratio) {
  const double attention_layers = std::nearbyint(layers * attention_ratio);
  const double mlp_layers = std::nearbyint(layers * mlp_ratio);
  std::string pattern(layers, 'M');
  Scatter('*', (layers - attention_layers) / (attention_layers + 1), pattern);
  if (mlp_layers > 0) Scatter('-', (layers - attention_layers - mlp_layers) / mlp_layers, pattern);
  return pattern;
}

}  // namespace meshplan::megatron
