import * as Plot from "@observablehq/plot";
import { gib, inGib } from "../format";
import { paint } from "./figure";

/** The budget's line on an x axis in GiB, labelled in the top margin. */
export function budgetMarks(budgetBytes: string): Plot.Markish[] {
  const budget = [inGib(budgetBytes)];
  return [
    Plot.ruleX(budget, { stroke: paint("danger"), strokeDasharray: "5 4", strokeWidth: 1.5 }),
    Plot.textX(budget, {
      text: () => `Budget ${gib(budgetBytes)}`,
      frameAnchor: "top",
      dy: -16,
      fill: paint("danger"),
      fontWeight: 600,
    }),
  ];
}
