// Figures as people read them. 64-bit integers arrive as strings.
type Figure = number | string;

export const GIB = 2 ** 30;

function formatter(options: Intl.NumberFormatOptions): (figure: Figure) => string {
  const format = new Intl.NumberFormat("en-US", options);
  return (figure) => format.format(Number(figure));
}

const decimals = (digits: number) => ({
  minimumFractionDigits: digits,
  maximumFractionDigits: digits,
});

export const whole = formatter(decimals(0));
export const tenths = formatter(decimals(1));
export const hundredths = formatter(decimals(2));
export const compact = formatter({ notation: "compact", maximumSignificantDigits: 3 });
export const percent = formatter({ style: "percent", ...decimals(1) });
export const change = formatter({ style: "percent", signDisplay: "exceptZero", ...decimals(1) });
export const precise = formatter({ minimumSignificantDigits: 4, maximumSignificantDigits: 4 });
export const rough = formatter({ maximumSignificantDigits: 3 });

export const inGib = (bytes: Figure): number => Number(bytes) / GIB;
export const gib = (bytes: Figure): string => `${tenths(inGib(bytes))} GiB`;

export function duration(seconds: number): string {
  return seconds < 1 ? `${rough(seconds * 1000)} ms` : `${hundredths(seconds)} s`;
}

export function counted(count: Figure, noun: string): string {
  return `${whole(count)} ${noun}${Number(count) === 1 ? "" : "s"}`;
}
