import * as Plot from "@observablehq/plot";
import type { Plan } from "../api/messages";
import { duration, percent } from "../format";
import { TIME_PARTS } from "../plans/parts";
import { paint } from "./figure";

/** A bar for each part of the step. All of `compared` share the rows and the scale. */
export function timeChart({ time }: Plan, compared: Plan[]): Plot.PlotOptions {
  const parts = TIME_PARTS.map(({ field, label, color }) => ({
    label,
    fill: paint(color),
    seconds: time.breakdown[field],
    most: Math.max(...compared.map((plan) => plan.time.breakdown[field])),
  })).filter(({ most }) => most > 0);
  const bar = { x: "seconds", y: "label" };
  return {
    height: 28 * parts.length + 4,
    marginLeft: 104,
    marginRight: 104,
    x: { axis: null, domain: [0, Math.max(...parts.map(({ most }) => most))] },
    y: { label: null, domain: parts.map(({ label }) => label), tickSize: 0, padding: 0.25 },
    marks: [
      Plot.barX(parts, { ...bar, fill: "fill", rx: 2 }),
      Plot.text(parts, {
        ...bar,
        text: ({ seconds }: { seconds: number }) =>
          `${duration(seconds)} · ${percent(seconds / time.step_seconds)}`,
        textAnchor: "start",
        dx: 6,
        fill: paint("text"),
      }),
    ],
  };
}
