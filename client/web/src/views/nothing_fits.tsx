import type { NearestMiss } from "../api/messages";
import { change, counted, gib } from "../format";

interface Props {
  miss: NearestMiss;
  /** Absent in a report. */
  onGpus?: (gpus: number) => void;
}

export function NothingFits({
  miss: { plan, excess_bytes, with_more_gpus, fixes },
  onGpus,
}: Props) {
  const enough = with_more_gpus?.layout.gpus;
  return (
    <>
      <p>
        <b>Nothing fits.</b> The nearest plan needs {gib(plan.memory.required_bytes)} a GPU,{" "}
        {gib(excess_bytes)} over the budget.
        {enough !== undefined && ` It takes ${counted(enough, "GPU")}.`}
      </p>
      {fixes.map((fix) => (
        <p key={fix.change}>
          This would fit: {fix.change} (step time {change(fix.slowdown)}).
        </p>
      ))}
      {enough !== undefined && onGpus && (
        <button type="button" onClick={() => onGpus(enough)}>
          Use {counted(enough, "GPU")}
        </button>
      )}
    </>
  );
}
