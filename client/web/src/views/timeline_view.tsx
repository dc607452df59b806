import { useCallback } from "preact/hooks";
import type { Details } from "../api/details";
import type { EstimateResponse, Plan } from "../api/messages";
import { useReply } from "../api/use_reply";
import { Figure } from "../charts/figure";
import { PASS_KINDS, timelineChart } from "../charts/timeline";
import { whole } from "../format";
import { scheduleOf } from "../plans/describe";
import { Awaited } from "../widgets/awaited";
import { Legend } from "../widgets/legend";

function Timeline({ estimate: { plan, timeline } }: { estimate: EstimateResponse }) {
  const draw = useCallback(
    (width: number) => timelineChart(timeline?.passes ?? [], plan.layout.pp, width),
    [timeline, plan],
  );
  if (!timeline) return null;
  const shown =
    timeline.microbatches < plan.microbatches ? `, shortened to ${timeline.microbatches}` : "";
  const schedule = plan.layout.pp > 1 ? scheduleOf(plan.layout) : "No pipeline";
  const caption = `${schedule}. Micro-batches a step: ${whole(plan.microbatches)}${shown}.`;
  return (
    <>
      <Figure label={`The passes of each stage. ${caption}`} draw={draw} />
      <Legend
        keys={PASS_KINDS.filter(({ kind }) => timeline.passes.some((pass) => pass.kind === kind))}
      />
      <p class="caption">{caption}</p>
    </>
  );
}

export function TimelineView({ plan, details }: { plan: Plan; details: Details }) {
  const reply = useReply(
    useCallback(
      (signal: AbortSignal) => details.estimate(plan, { timeline: true }, signal),
      [details, plan],
    ),
  );
  return <Awaited reply={reply}>{(estimate) => <Timeline estimate={estimate} />}</Awaited>;
}
