import type { SearchResponse, Warning } from "../api/messages";
import { change, counted, duration, whole } from "../format";
import { recipeOf } from "../plans/recipe";

export function titleOf({ resolved: { model, clusters }, counts }: SearchResponse): string {
  const gpus = counts.map((count) => count.gpus);
  const [fewest, most] = [Math.min(...gpus), Math.max(...gpus)];
  const span = `${fewest < most ? `${whole(fewest)} to ` : ""}${counted(most, "GPU")}`;
  const where = clusters.map(({ name }) => name || "your cluster").join(" or ");
  return `${model.name || model.family || "Your model"} on ${span} of ${where}`;
}

/** A launch flag tells the reader where to look; a request's field would not. */
function WarningText({ warning: { field, message } }: { warning: Warning }) {
  return (
    <>
      {field.startsWith("--") && !message.includes(field) && <code>{field}: </code>}
      {message
        .split("`")
        .map((text, index) => (index % 2 ? <code key={index}>{text}</code> : text))}
    </>
  );
}

function Warnings({ warnings }: { warnings: Warning[] }) {
  const [first, second] = warnings;
  if (!first) return null;
  return second ? (
    <details class="notice" open={warnings.length <= 2}>
      <summary>{counted(warnings.length, "warning")}</summary>
      <ul>
        {warnings.map((warning, index) => (
          <li key={index}>
            <WarningText warning={warning} />
          </li>
        ))}
      </ul>
    </details>
  ) : (
    <p class="notice">
      <b>Warning:</b> <WarningText warning={first} />
    </p>
  );
}

/** What was searched, and what the reader should know before trusting it. */
export function Overview({ search }: { search: SearchResponse }) {
  const { resolved, stats, warnings, complete, gain_over_current, goal_plan } = search;
  return (
    <div class="overview wide">
      <h2>{titleOf(search)}</h2>
      <p class="caption" role="status">
        Sequence {whole(resolved.job.seq_length)} · global batch{" "}
        {whole(resolved.job.global_batch_size)} · {counted(stats.space, "layout")} searched in{" "}
        {duration(stats.seconds)}
      </p>
      <p class="caption">{recipeOf(resolved)}</p>
      {gain_over_current !== undefined && (
        <p>
          Against your own layout, the fastest plan gives <b>{change(gain_over_current)}</b> tokens
          a second.
        </p>
      )}
      {goal_plan && (
        <p>
          The goal takes at least <b>{counted(goal_plan.layout.gpus, "GPU")}</b> of{" "}
          {goal_plan.cluster}.
        </p>
      )}
      {!complete && <p class="notice">Time ran out, so better plans may exist.</p>}
      <Warnings warnings={warnings} />
    </div>
  );
}

export function Colophon({ resolved }: Pick<SearchResponse, "resolved">) {
  const assumed = resolved.assumptions.map(
    ({ field, value }) => `${field.replace(/.*\./, "").replaceAll("_", " ")} ${value}`,
  );
  return (
    <p class="caption wide">
      Estimated by meshplan {resolved.estimator_version}.
      {assumed.length > 0 && ` Assumed: ${assumed.join(", ")}.`}
    </p>
  );
}
