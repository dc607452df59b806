import * as Plot from "@observablehq/plot";
import { gib, inGib, percent, precise, rough } from "../format";
import { meshOf, recomputeOf } from "../plans/describe";
import { letterOf, type Row } from "../plans/rows";
import { spanningAxis } from "./axis";
import { budgetMarks } from "./budget";
import { TIP, paint } from "./figure";

const x = ({ plan }: Row) => inGib(plan.memory.required_bytes);
const xLow = ({ plan }: Row) => inGib(plan.memory.required_bytes_low);
const xHigh = ({ plan }: Row) => inGib(plan.memory.required_bytes_high);
const y = ({ plan }: Row) => plan.time.step_seconds;
const yLow = ({ plan }: Row) => plan.time.step_seconds_low;
const yHigh = ({ plan }: Row) => plan.time.step_seconds_high;
const onFront = ({ plan }: Row) => plan.pareto_rank === 1;

/**
 * A front's lean end trades a few MiB for many times the step, and would flatten the rest. So the
 * chart leaves out plans that take over twice as long as another on as many GPUs, unless chosen.
 */
export function worthDrawing(rows: Row[], chosen: Row[]): Row[] {
  const fastest = new Map<number, number>();
  for (const row of rows.filter(({ plan }) => plan.fits)) {
    const { gpus } = row.plan.layout;
    fastest.set(gpus, Math.min(y(row), fastest.get(gpus) ?? Infinity));
  }
  const limitOf = ({ plan }: Row) => 2 * (fastest.get(plan.layout.gpus) ?? Infinity);
  const reach = Math.max(...chosen.filter(onFront).map(y));
  return rows.filter(
    (row) => y(row) <= Math.max(limitOf(row), reach) || row.tag || chosen.includes(row),
  );
}

function tipOf({ plan: { layout, time, memory } }: Row): string {
  return [
    meshOf(layout),
    `Micro-batch ${layout.micro_batch_size} · ZeRO ${layout.zero_stage}`,
    `Recompute: ${recomputeOf(layout)}`,
    `${precise(time.step_seconds)} s · ${gib(memory.required_bytes)} · MFU ${percent(time.mfu)}`,
  ].join("\n");
}

/** The front is a staircase: more memory buys nothing until the next plan fits. */
function frontMarks(rows: Row[]): Plot.Markish[] {
  const front = rows.filter(onFront).sort((a, b) => x(a) - x(b));
  const z = ({ plan }: Row) => `${plan.cluster_index} ${plan.layout.gpus}`;
  const stairs = { x, z, curve: "step-after" } as const;
  return [
    Plot.areaY(front, { ...stairs, y1: yLow, y2: yHigh, fill: paint("blue"), fillOpacity: 0.13 }),
    Plot.line(front, { ...stairs, y, stroke: paint("blue"), strokeWidth: 1.5 }),
  ];
}

function chosenMarks(row: Row, index: number): Plot.Markish[] {
  const color = paint(`plan-${index}`);
  const whisker = { stroke: color, strokeWidth: 1.5, marker: "tick" } as const;
  return [
    Plot.ruleX([row], { ...whisker, x, y1: yLow, y2: yHigh }),
    Plot.ruleY([row], { ...whisker, y, x1: xLow, x2: xHigh }),
    Plot.dot([row], { x, y, r: 9, fill: color, stroke: paint("card") }),
    Plot.text([row], { x, y, text: () => letterOf(index), fill: paint("card"), fontWeight: 700 }),
  ];
}

/** Step time against memory. `lit` is the row under the pointer in the table. */
export function frontChart(
  rows: Row[],
  chosen: Row[],
  lit: Row | undefined,
  width: number,
): Plot.PlotOptions {
  const budgets = [...new Set(rows.map(({ plan }) => plan.memory.budget_bytes))];
  const sizes = [...rows.map(xLow), ...rows.map(xHigh), ...budgets.map(inGib)];
  const ring = { x, y, r: 9, stroke: paint("text"), strokeWidth: 1.5 };
  const dotColor = (row: Row) => paint(!row.plan.fits ? "danger" : onFront(row) ? "blue" : "muted");
  return {
    height: width < 500 ? 260 : 310,
    marginTop: 30,
    marginRight: 40,
    marginBottom: 40,
    x: {
      label: "Required memory a GPU (GiB)",
      domain: [Math.min(...sizes), Math.max(...sizes)],
      inset: 14,
      ticks: width / 90,
    },
    y: spanningAxis("Step time (s)", [...rows.map(yLow), ...rows.map(yHigh)], rough),
    marks: [
      budgets.map(budgetMarks),
      frontMarks(rows),
      Plot.dot(rows, {
        x,
        y,
        r: width < 500 ? 2.5 : 3.5,
        stroke: dotColor,
        fill: (row: Row) => paint(onFront(row) ? "blue" : "card"),
        className: "plans",
      }),
      Plot.text(
        rows.filter(({ tag }) => tag),
        { x, y, text: "tag", dx: -12, dy: -13, textAnchor: "end" },
      ),
      chosen.map(chosenMarks).reverse(),
      Plot.dot(lit ? [lit] : [], { ...ring, className: "lit" }),
      Plot.tip(rows, Plot.pointer({ ...TIP, x, y, title: tipOf, lineWidth: 40 })),
    ],
  };
}
