import type * as Plot from "@observablehq/plot";

const MAX_LABELS = 16;
const MARGINS = { marginTop: 22, marginBottom: 36, marginLeft: 58 };

/** A row for each pipeline stage; many stages get thinner rows and fewer labels. */
export function stageAxis(stages: number): Plot.PlotOptions {
  const domain = Array.from({ length: stages }, (_, stage) => stage);
  const every = Math.ceil(stages / MAX_LABELS);
  const rowsHeight = Math.min(stages * 40, Math.max(170, stages * 16), 320);
  return {
    ...MARGINS,
    height: MARGINS.marginTop + rowsHeight + MARGINS.marginBottom,
    y: {
      type: "band",
      domain,
      label: null,
      round: false,
      padding: 0.16,
      ticks: domain.filter((stage) => stage % every === 0),
      tickFormat: (stage: number) => `Stage ${stage}`,
      tickSize: 0,
    },
  };
}
