import type { SearchResponse } from "../api/messages";
import { change, counted, duration, whole } from "../format";

export function titleOf({ resolved: { model, clusters }, counts }: SearchResponse): string {
  const gpus = counts.map((count) => count.gpus);
  const [fewest, most] = [Math.min(...gpus), Math.max(...gpus)];
  const span = `${fewest < most ? `${whole(fewest)} to ` : ""}${counted(most, "GPU")}`;
  const where = clusters.map(({ name }) => name || "your cluster").join(" or ");
  return `${model.name || model.family || "Your model"} on ${span} of ${where}`;
}

/** What was searched, and what the reader should know before trusting it. */
export function Overview({ search }: { search: SearchResponse }) {
  const { resolved, stats, warnings, complete, gain_over_current } = search;
  return (
    <div class="overview wide">
      <h2>{titleOf(search)}</h2>
      <p class="caption" role="status">
        Sequence {whole(resolved.job.seq_length)} · global batch{" "}
        {whole(resolved.job.global_batch_size)} · {counted(stats.space, "layout")} searched in{" "}
        {duration(stats.seconds)}
      </p>
      {gain_over_current !== undefined && (
        <p>
          The fastest plan's throughput is <b>{change(gain_over_current)}</b> on your own layout's.
        </p>
      )}
      {!complete && <p class="notice">Time ran out, so better plans may exist.</p>}
      {warnings.length > 0 && (
        <details class="notice" open={warnings.length <= 2}>
          <summary>{counted(warnings.length, "warning")}</summary>
          <ul>
            {warnings.map(({ field, message }, index) => (
              <li key={index}>
                {field && !message.includes(field) && <code>{field}: </code>}
                {message}
              </li>
            ))}
          </ul>
        </details>
      )}
    </div>
  );
}

export function Colophon({ resolved }: Pick<SearchResponse, "resolved">) {
  const assumed = resolved.assumptions.map(({ field, value }) => `${field} = ${value}`);
  return (
    <p class="caption wide">
      Estimated by meshplan {resolved.estimator_version}.
      {assumed.length > 0 && ` Assumed: ${assumed.join("; ")}.`}
    </p>
  );
}
