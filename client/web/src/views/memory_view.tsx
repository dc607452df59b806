import { useCallback, useState } from "preact/hooks";
import type { Details } from "../api/details";
import type { Plan } from "../api/messages";
import { useReply } from "../api/use_reply";
import { Figure } from "../charts/figure";
import { memoryChart } from "../charts/memory";
import { gib, hundredths, inGib } from "../format";
import { MEMORY_PARTS } from "../plans/parts";
import { Awaited } from "../widgets/awaited";
import { Legend } from "../widgets/legend";
import { Scroller } from "../widgets/scroller";

function Modules({ plan, stage, details }: { plan: Plan; stage: number; details: Details }) {
  const reply = useReply(
    useCallback(
      async (signal: AbortSignal) =>
        (await details.estimate(plan, { explain: true }, signal)).plan.memory.stages[stage]
          ?.items ?? [],
      [details, plan, stage],
    ),
  );
  return (
    <Awaited reply={reply}>
      {(items) => (
        <Scroller label="Memory by module">
          <table>
            <thead>
              <tr>
                <th scope="col" class="words">
                  Part
                </th>
                <th scope="col" class="words">
                  Module
                </th>
                <th scope="col">GiB</th>
              </tr>
            </thead>
            <tbody>
              {items.map(({ part, name, bytes }, index) => (
                <tr key={index}>
                  <td class="words">{part}</td>
                  <td class="words">{name}</td>
                  <td>{hundredths(inGib(bytes))}</td>
                </tr>
              ))}
            </tbody>
          </table>
        </Scroller>
      )}
    </Awaited>
  );
}

export function MemoryView({
  plan,
  compared,
  details,
}: {
  plan: Plan;
  compared: Plan[];
  details: Details;
}) {
  const [open, setOpen] = useState(false);
  const draw = useCallback(() => memoryChart(plan, compared), [plan, compared]);
  const { stages, required_bytes } = plan.memory;
  const fullest = Math.max(
    0,
    stages.findIndex((stage) => stage.required_bytes === required_bytes),
  );
  const parts = MEMORY_PARTS.map(
    ({ field, label }) => `${label} ${gib(stages[fullest]?.[field] ?? 0)}`,
  );
  return (
    <>
      <Figure label={`Memory of each stage. The fullest holds: ${parts.join(", ")}`} draw={draw} />
      <Legend keys={MEMORY_PARTS} />
      <details onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary>Stage {fullest} by module</summary>
        {open && <Modules plan={plan} stage={fullest} details={details} />}
      </details>
    </>
  );
}
