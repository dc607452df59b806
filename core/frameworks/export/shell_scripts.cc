#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/frameworks/export/formats.h"
#include "core/frameworks/export/quoting.h"

namespace meshplan::exports {
namespace {

std::string ShellWords(std::span<const std::string> words) {
  return absl::StrJoin(words, " ",
                       [](std::string* out, const std::string& word) { *out += ShellWord(word); });
}

std::string Advice(const Program& program) {
  const auto has = [&](const char* word) { return absl::c_linear_search(program.args, word); };
  return absl::StrCat(
      has("--mock-data")
          ? " It trains on mock data: replace --mock-data and the tokenizer with your own."
          : "",
      has("flex") ? " It needs the DeepEP package; plan with --moe-dispatcher all-to-all to do "
                    "without."
                  : "");
}

// The environment, the config file and the arguments, which the last line then uses as $ARGS.
std::string Preparations(const Program& program) {
  std::string text;
  for (const auto& [name, value] : program.env) {
    absl::StrAppend(&text, "export ", name, "=", ShellWord(value), "\n");
  }
  if (!program.config_flag.empty()) {
    // No line of a config can be the end mark: its texts are quoted, and its comments start with #.
    absl::StrAppend(&text, "\nCONFIG=\"$PWD/job-$SLURM_JOB_ID-", program.config.file_name, "\"\n",
                    "cat >\"$CONFIG\" <<'END'\n", program.config.text, "END\n");
  }
  text += "\nARGS=(\n";
  if (!program.config_flag.empty())
    absl::StrAppend(&text, "  ", program.config_flag, " \"$CONFIG\"\n");
  for (const std::span<const std::string> group : GroupByFlag(program.args)) {
    absl::StrAppend(&text, "  ", ShellWords(group), "\n");
  }
  return text + ")\n\n";
}

std::string Torchrun(const Program& program, const Placement& placement,
                     absl::string_view rendezvous) {
  return absl::StrFormat(
      "torchrun --nnodes %d --nproc_per_node %d %s \\\n  %s \"${ARGS[@]}\" \"$@\"\n",
      placement.nodes, placement.gpus_per_node,
      placement.nodes == 1 ? "--standalone" : absl::StrCat("\\\n  ", rendezvous),
      ShellWords(EntryWords(program)));
}

std::string BatchDirectives(const Subject& subject, const Placement& placement) {
  const Site& site = subject.cluster.site;
  const std::pair<const char*, std::string> directives[] = {
      {"job-name", subject.options.job_name},
      {"account", subject.options.account},
      {"partition", site.partition},
      {"constraint", site.constraint},
      {"time", subject.options.time_limit},
      {"nodes", absl::StrCat(placement.nodes)},
      {"ntasks-per-node", "1"},
      {"gpus-per-node", site.implicit_gpus ? "" : absl::StrCat(placement.gpus_per_node)},
      {"output", FileName(subject, "-%j.out")},
  };
  std::string text;
  for (const auto& [name, value] : directives) {
    if (!value.empty())
      absl::StrAppend(&text, "#SBATCH --", name, "=", ShellWord(OneLine(value)), "\n");
  }
  return text + "#SBATCH --exclusive\n";
}

}  // namespace

ExportedFile WriteLaunchScript(const Subject& subject) {
  Program program = ProgramFor(subject);
  const Placement placement = Place(subject, program.unexpressed);
  const std::string usage = absl::StrFormat(
      "Run it in a checkout of Megatron-LM core 0.%d%s.%s", subject.job.framework.version,
      placement.nodes == 1
          ? ""
          : absl::StrFormat(", on each of %d nodes, with NODE_RANK and MASTER_ADDR set",
                            placement.nodes),
      Advice(program));
  return {absl::StrCat("#!/bin/bash\n", Preamble(subject, usage, program.unexpressed),
                       "set -euo pipefail\n\n", Preparations(program), "exec ",
                       Torchrun(program, placement,
                                R"(--node_rank "${NODE_RANK:?}" --master_addr "${MASTER_ADDR:?}" )"
                                R"(--master_port "${MASTER_PORT:-29500}")")),
          FileName(subject, ".sh"), std::move(program.unexpressed)};
}

ExportedFile WriteSlurmScript(const Subject& subject) {
  const Site& site = subject.cluster.site;
  Program program = ProgramFor(subject);
  const Placement placement = Place(subject, program.unexpressed);
  NoteEach({{site.max_job_nodes > 0 && placement.nodes > site.max_job_nodes,
             absl::StrFormat("the site gives a job at most %d nodes, and this one needs %d",
                             site.max_job_nodes, placement.nodes)}},
           program.unexpressed);

  const std::string usage =
      "Submit it with sbatch from the framework's checkout." + Advice(program);
  std::string text = absl::StrCat("#!/bin/bash\n", BatchDirectives(subject, placement), "\n",
                                  Preamble(subject, usage, program.unexpressed));
  // Module systems read variables that are not set, which -u would stop.
  text += "set -eo pipefail\n\n";
  if (!site.modules.empty()) absl::StrAppend(&text, "module load ", ShellWords(site.modules), "\n");
  text += Preparations(program);
  if (placement.nodes > 1)
    text += "MASTER_ADDR=$(scontrol show hostnames \"$SLURM_JOB_NODELIST\" | sed -n 1p)\n";
  absl::StrAppend(&text, "srun --kill-on-bad-exit=1 --cpu-bind=none ",
                  Torchrun(program, placement,
                           R"(--rdzv_backend c10d --rdzv_id "$SLURM_JOB_ID" )"
                           R"(--rdzv_endpoint "$MASTER_ADDR:${MASTER_PORT:-29500}")"));
  return {std::move(text), FileName(subject, ".sbatch"), std::move(program.unexpressed)};
}

}  // namespace meshplan::exports
