// A job's settings in words.
import type { SearchResponse } from "../api/messages";
import { whole } from "../format";

type Resolved = SearchResponse["resolved"];
type Job = Resolved["job"];

const word = (name: string, prefix: string) =>
  name.slice(prefix.length).toLowerCase().replaceAll("_", "-");

function frameworkOf({ framework: { name, version } }: Job): string {
  if (name === "FRAMEWORK_NAME_DEEPSPEED") return "DeepSpeed";
  return name === "FRAMEWORK_NAME_FSDP" ? "PyTorch FSDP" : `Megatron core ${version}`;
}

function precisionOf({ precision: { dtype, quantization } }: Job): string {
  const gemms =
    quantization === "QUANTIZATION_NONE" ? "" : ` with ${word(quantization, "QUANTIZATION_")}`;
  return word(dtype, "DTYPE_") + gemms;
}

function overlapOf({ overlap }: Job, hasExperts: boolean): string {
  const kinds = { DP: overlap.grad_reduce, TP: overlap.tp, PP: overlap.pp, EP: overlap.ep };
  const hidden = Object.entries(kinds).filter(([kind, on]) => on && (kind !== "EP" || hasExperts));
  return hidden.length > 0 ? `overlap of ${hidden.map(([kind]) => kind).join(", ")}` : "no overlap";
}

function routingOf({ routing: { force_balanced, capacity_factor } }: Job): string {
  if (force_balanced) return "routing forced even";
  return capacity_factor > 0
    ? `tokens dropped past capacity ${capacity_factor}`
    : "dropless, trained router";
}

/** The settings that the figures rest on most, whether given or left to the defaults. */
export function recipeOf({ job, model }: Resolved): string {
  const hasExperts = model.layers.some((run) => "moe" in run);
  const { dispatcher } = job.routing;
  return [
    frameworkOf(job),
    precisionOf(job),
    word(job.optimizer.kind, "OPTIMIZER_KIND_"),
    job.kernels.attention === "ATTENTION_BACKEND_UNFUSED" && "unfused attention",
    overlapOf(job, hasExperts),
    hasExperts && dispatcher !== "DISPATCHER_UNSPECIFIED" && word(dispatcher, "DISPATCHER_"),
    hasExperts && routingOf(job),
    (job.attention_dropout > 0 || job.hidden_dropout > 0) && "dropout",
    job.lora.rank > 0 && `LoRA rank ${job.lora.rank}`,
    job.packed_mean_length > 0 && `packed documents of ${whole(job.packed_mean_length)} tokens`,
  ]
    .filter(Boolean)
    .join(" · ");
}
