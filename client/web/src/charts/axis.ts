/** Round values in a range, for a logarithmic axis: few enough that each can have a label. */
export function logTicks(low: number, high: number): number[] {
  const decades = Math.log10(high / low);
  const multiples = decades > 3 ? [1] : decades > 1.2 ? [1, 2, 5] : [1, 1.5, 2, 3, 5, 7];
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power++) {
    ticks.push(...multiples.map((multiple) => multiple * 10 ** power));
  }
  return ticks.filter((tick) => low <= tick && tick <= high);
}

/** The options of a y axis over `values`: logarithmic once they span more than a factor of 4. */
export function spanningAxis(label: string, values: number[], format: (tick: number) => string) {
  const domain = [Math.min(...values), Math.max(...values)] as const;
  const logarithmic = domain[0] > 0 && domain[1] > 4 * domain[0];
  return {
    type: logarithmic ? "log" : "linear",
    label: logarithmic ? `${label}, log scale` : label,
    domain,
    ticks: logarithmic ? logTicks(...domain) : 6,
    tickFormat: format,
    tickSize: 0,
    grid: true,
    inset: 10,
  } as const;
}
