import { useCallback } from "preact/hooks";
import type { Plan } from "../api/messages";
import { Figure } from "../charts/figure";
import { timeChart } from "../charts/time";
import { duration } from "../format";
import { TIME_PARTS } from "../plans/parts";

export function TimeView({ plan, compared }: { plan: Plan; compared: Plan[] }) {
  const draw = useCallback(() => timeChart(plan, compared), [plan, compared]);
  const { breakdown } = plan.time;
  const parts = TIME_PARTS.filter(({ field }) => breakdown[field] > 0).map(
    ({ field, label }) => `${label} ${duration(breakdown[field])}`,
  );
  return (
    <>
      <Figure label={`Parts of the step: ${parts.join(", ")}`} draw={draw} />
      <p class="caption">
        On the busiest stage. Traffic counts only where overlap does not hide it.
      </p>
    </>
  );
}
