import * as Plot from "@observablehq/plot";
import type { CountResult } from "../api/messages";
import { compact, counted, percent, whole } from "../format";
import { logTicks, spanningAxis } from "./axis";
import { TIP, paint } from "./figure";

const MAX_TICKS = 8;

function tipOf({ gpus, tokens_per_second, efficiency }: CountResult): string {
  return `${counted(gpus, "GPU")}\n${whole(tokens_per_second)} tokens/s\nEfficiency ${percent(efficiency)}`;
}

/** Throughput over the GPU counts that fit, beside what perfect scaling would give. */
export function scalingChart(fitting: CountResult[], gpusShown: number): Plot.PlotOptions {
  const at = { x: "gpus", y: "tokens_per_second", z: "cluster_index" };
  const perfect = (count: CountResult) => count.tokens_per_second / count.efficiency;
  const counts = [...new Set(fitting.map(({ gpus }) => gpus))];
  const rates = fitting.flatMap((count) => [count.tokens_per_second, perfect(count)]);
  const y = spanningAxis("Tokens a second", rates, compact);
  const roundCounts = y.type === "log" ? logTicks(Math.min(...counts), Math.max(...counts)) : 6;
  return {
    height: 270,
    marginTop: 30,
    marginLeft: 50,
    marginBottom: 40,
    x: {
      type: y.type, // So that perfect scaling is a straight line.
      label: "GPUs",
      ticks: counts.length <= MAX_TICKS ? counts : roundCounts,
      tickFormat: whole,
      inset: 16,
    },
    y,
    marks: [
      Plot.line(fitting, { ...at, y: perfect, stroke: paint("grey"), strokeDasharray: "4 4" }),
      Plot.line(fitting, { ...at, stroke: paint("blue"), strokeWidth: 2 }),
      Plot.dot(fitting, { ...at, r: 3.5, fill: paint("blue") }),
      Plot.dot(
        fitting.filter(({ gpus }) => gpus === gpusShown),
        { ...at, r: 8, stroke: paint("blue") },
      ),
      Plot.tip(fitting, Plot.pointerX({ ...TIP, ...at, title: tipOf })),
    ],
  };
}
