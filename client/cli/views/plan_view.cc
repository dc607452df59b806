#include "client/cli/views/plan_view.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "client/cli/flags/enums.h"
#include "client/cli/terminal/figures.h"
#include "client/cli/terminal/table.h"
#include "client/cli/views/layout_text.h"
#include "client/cli/views/memory_view.h"
#include "client/cli/views/time_view.h"

namespace meshplan::cli {
namespace {

std::string FrameworkText(const v1::Framework& framework) {
  switch (framework.name()) {
    case v1::FRAMEWORK_NAME_DEEPSPEED:
      return "DeepSpeed";
    case v1::FRAMEWORK_NAME_FSDP:
      return "PyTorch FSDP";
    default:
      return "Megatron core " + framework.version();
  }
}

Lines JobFacts(const v1::Job& job) {
  const v1::Precision& precision = job.precision();
  const bool quantized = precision.quantization() > v1::QUANTIZATION_NONE;
  Lines facts = {
      absl::StrCat("sequence ", job.seq_length()),
      absl::StrCat("global batch ", job.global_batch_size(), " (",
                   ShowAmount(1.0 * job.seq_length() * job.global_batch_size()), " tokens)"),
      WordFor(precision.dtype()) + (quantized ? " with " + WordFor(precision.quantization()) : ""),
      FrameworkText(job.framework())};
  if (job.optimizer().kind() > v1::OPTIMIZER_KIND_ADAM) {
    facts.emplace_back(WordFor(job.optimizer().kind()));
  }
  if (job.lora().rank() > 0) facts.emplace_back(absl::StrCat("LoRA rank ", job.lora().rank()));
  return facts;
}

// A flag stays on one line with its values. Lines are never broken inside a word, as that would
// change the command.
Lines ContinuedLines(const google::protobuf::RepeatedPtrField<std::string>& args) {
  std::vector<std::string> flags;
  for (const std::string& arg : args) {
    if (flags.empty() || absl::StartsWith(arg, "--")) flags.emplace_back();
    absl::StrAppend(&flags.back(), " ", ShellWord(arg));
  }
  const Line continuation = Dim(" \\");
  Lines lines;
  for (const std::string& text : flags) {
    const Line flag = text;
    if (lines.empty() || lines.back().width() + flag.width() + continuation.width() > kPageWidth) {
      if (!lines.empty()) lines.back() += continuation;
      lines.emplace_back(" ");
    }
    lines.back() += flag;
  }
  return lines;
}

}  // namespace

std::string ShellWord(absl::string_view word) {
  const auto is_safe = [](char letter) {
    return absl::ascii_isalnum(letter) || absl::StrContains("_-+=:,./@%", letter);
  };
  if (!word.empty() && std::ranges::all_of(word, is_safe)) return std::string(word);
  if (std::ranges::any_of(word, absl::ascii_iscntrl)) {
    return absl::StrCat("$'", absl::CEscape(word), "'");
  }
  return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
}

Lines JobView(const v1::Resolved& resolved, absl::string_view gpus, const ViewOptions& options) {
  const std::string& name = resolved.model().name();
  Line title = Bold(name.empty() ? "Your model" : name) + " on " + Bold(gpus) + " of ";
  for (int i = 0; i < resolved.clusters_size(); ++i) {
    const v1::ClusterSpec& cluster = resolved.clusters(i);
    title += Line(i == 0 ? "" : " or ") + Bold(cluster.name());
    if (resolved.clusters_size() > 1) continue;
    title += Dim(
        absl::StrCat(" (", cluster.gpus_per_node(), " × ", cluster.device().name(), " a node)"));
  }
  Lines lines = Hang(Margin("Job"), title);
  Append(lines, Facts("", JobFacts(resolved.job())));
  Lines assumed;
  for (const v1::Assumption& assumption : resolved.assumptions()) {
    // Without a flag, "job.precision.dtype" is "dtype".
    const std::string flag = FlagFor(options.syntax, assumption.field());
    assumed.push_back(Line(flag.substr(flag.rfind('.') + 1), Style::kCyan) + " " +
                      assumption.value());
  }
  Append(lines, Facts("Assumed", assumed));
  return lines;
}

Lines PlanView(absl::string_view title, const v1::Plan& plan, const ViewOptions& options) {
  Lines page = Facts(title, LayoutFacts(plan));
  AppendSection(page, MemoryView(plan, options.verbose));
  AppendSection(page, MemoryByModule(plan.memory()));
  AppendSection(page, TimeView(plan.time(), options.verbose));
  AppendSection(page, RunView(plan));
  return page;
}

Lines LaunchView(const v1::Launch& launch) {
  if (launch.args().empty()) return {};
  Lines lines = Facts("Launch", {"Megatron-LM's environment and flags",
                                 Dim("--export FORMAT writes a whole script")});
  for (const std::string& missing : launch.unexpressed()) {
    Append(lines, Hang(Margin(), Line(missing, Style::kYellow)));
  }
  for (const auto& [name, value] : std::map(launch.env().begin(), launch.env().end())) {
    lines.emplace_back(absl::StrCat("  export ", ShellWord(name), "=", ShellWord(value)));
  }
  Append(lines, ContinuedLines(launch.args()));
  return lines;
}

Lines FixesView(const google::protobuf::RepeatedPtrField<v1::Fix>& fixes) {
  if (fixes.empty()) return {};
  Table table{{{"Change", Align::kLeft}, {"GiB"}, {"Step"}, {"Time a token"}}};
  for (const v1::Fix& fix : fixes) {
    table.rows.push_back(
        {fix.change(), Line(ShowGiB(fix.plan().memory().required_bytes()), Style::kGreen),
         ShowSeconds(fix.plan().time().step_seconds()), ShowChange(fix.slowdown())});
  }
  Lines lines = Facts("Fixes", {"each of these makes it fit"});
  Append(lines, Draw(table));
  return lines;
}

Lines EstimateView(const v1::EstimateResponse& response, const ViewOptions& options) {
  const v1::Plan& plan = response.plan();
  Lines page = JobView(response.resolved(), Counted(plan.layout().gpus(), "GPU"), options);
  AppendSection(page, PlanView("Layout", plan, options));
  if (plan.fits()) {
    AppendSection(page, LaunchView(plan.launch()));
  } else if (response.fixes().empty()) {
    AppendSection(page, Facts("Fixes", {"`meshplan search` finds a layout that fits, or the fewest "
                                        "GPUs that would do"}));
  }
  AppendSection(page, FixesView(response.fixes()));
  return page;
}

}  // namespace meshplan::cli
