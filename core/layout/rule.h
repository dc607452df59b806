#pragma once

#include <span>
#include <tuple>
#include <utility>

#include "core/cluster/cluster.h"
#include "core/job/job.h"
#include "core/layout/layout.h"

// The form of a rule. The *_rules.cc files hold one table for each RuleScope.
namespace meshplan::rules {

// What a rule is asked about.
struct Case {
  const Job& job;
  const Model& model;
  const Cluster& cluster;
  const Layout& layout;

  bool since(int megatron_version) const { return job.framework.version >= megatron_version; }
};

// Who imposes a rule. Only those of kArithmetic leave nothing to estimate when they are broken.
enum Imposer { kMegatron, kDeepSpeed, kFsdp, kAnyFramework, kArithmetic };
static_assert(kMegatron == static_cast<int>(FrameworkName::kMegatron) &&
              kDeepSpeed == static_cast<int>(FrameworkName::kDeepSpeed) &&
              kFsdp == static_cast<int>(FrameworkName::kFsdp));

constexpr bool Binds(Imposer imposer, FrameworkName framework) {
  return imposer >= kAnyFramework || imposer == static_cast<int>(framework);
}

struct Rule {
  absl::string_view name;
  Imposer imposer;
  // The request fields that mend it, between spaces. The first is blamed, and the message lists
  // the nearest legal values of those that are sizes.
  absl::string_view fields;
  absl::string_view message;  // with {quantities}, which rules.cc lists
  bool (*holds)(const Case&);
};

struct RuleSet {
  std::span<const Rule> rules;
  const Rule* (*first_broken)(const Case&);
};

template <const auto& kRules, size_t kIndex>
bool IsBroken(const Case& subject) {
  constexpr Rule kRule = kRules[kIndex];
  return Binds(kRule.imposer, subject.job.framework.name) && !kRule.holds(subject);
}

// Unrolled at compile time, so that the search's hot loop makes one call for a whole table.
template <const auto& kRules>
const Rule* FirstBroken(const Case& subject) {
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    const Rule* broken = nullptr;
    std::ignore = ((IsBroken<kRules, kIndex>(subject) && (broken = &kRules[kIndex])) || ...);
    return broken;
  }
  (std::make_index_sequence<std::size(kRules)>());
}

template <const auto& kRules>
constexpr RuleSet MakeRuleSet() {
  return {kRules, &FirstBroken<kRules>};
}

extern const RuleSet kJobRules;
extern const RuleSet kShardingRules;
extern const RuleSet kMeshRules;
extern const RuleSet kPipelineRules;
extern const RuleSet kRecomputeRules;
extern const RuleSet kSplitRules;

constexpr bool Divides(int64_t divisor, int64_t value) { return value % divisor == 0; }
constexpr bool Implies(bool premise, bool conclusion) { return !premise || conclusion; }

}  // namespace meshplan::rules
