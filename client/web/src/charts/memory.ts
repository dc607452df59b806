import * as Plot from "@observablehq/plot";
import type { Plan } from "../api/messages";
import { counted, gib, inGib } from "../format";
import { MEMORY_PARTS } from "../plans/parts";
import { budgetMarks } from "./budget";
import { TIP, paint } from "./figure";
import { stageAxis } from "./stages";

/** A stacked bar for each stage, on a scale that all of `compared` share. */
export function memoryChart(plan: Plan, compared: Plan[]): Plot.PlotOptions {
  const { stages, budget_bytes } = plan.memory;
  const pieces = stages.flatMap((stage, index) =>
    MEMORY_PARTS.map(({ field, label, color }) => ({
      index,
      size: inGib(stage[field]),
      fill: paint(color),
      title:
        `${label}: ${gib(stage[field])}\n` +
        `Stage ${index}: ${gib(stage.required_bytes)}, ${counted(stage.layers, "layer")}`,
    })),
  );
  const sizes = compared.flatMap(({ memory }) => [memory.required_bytes, memory.budget_bytes]);
  return {
    ...stageAxis(stages.length),
    marginRight: 48,
    x: { label: "GiB", domain: [0, Math.max(...sizes.map(inGib))], ticks: 6 },
    marks: [
      Plot.barX(pieces, { x: "size", y: "index", fill: "fill", title: "title", tip: TIP }),
      budgetMarks(budget_bytes),
    ],
  };
}
