import * as Plot from "@observablehq/plot";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** A colour of the theme, so that a chart follows light and dark without being redrawn. */
export const paint = (name: string): string => `var(--${name})`;

export const TIP = { fill: paint("card"), stroke: paint("border-strong"), textPadding: 9 };

interface Props<Datum> {
  label: string;
  /** The chart is drawn again when this function or the width changes. */
  draw: (width: number) => Plot.PlotOptions;
  /** With the datum of the chart's pointer mark. */
  onPoint?: (datum: Datum | undefined) => void;
  onPick?: (datum: Datum) => void;
}

/** A chart as wide as its container. */
export function Figure<Datum>({ label, draw, onPoint, onPick }: Props<Datum>) {
  const box = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);

  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry?.contentRect.width ?? 0));
    if (box.current) observer.observe(box.current);
    return () => observer.disconnect();
  }, []);

  useLayoutEffect(() => {
    if (width === 0) return;
    const chart = Plot.plot({ width, className: "chart", ...draw(width) });
    // The page's policy forbids inline style sheets; charts.css stands in for this one.
    chart.querySelector("style")?.remove();
    chart.setAttribute("aria-hidden", "true");
    const pointed = () => (chart.value ?? undefined) as Datum | undefined;
    chart.addEventListener("input", () => onPoint?.(pointed()));
    const isMouse = (event: Event) => (event as PointerEvent).pointerType === "mouse";
    const pick = (event: Event) => {
      const datum = pointed();
      if (!onPick || datum === undefined) return;
      event.stopImmediatePropagation(); // Plot would pin its tip.
      onPick(datum);
    };
    chart.addEventListener("pointerdown", (event) => isMouse(event) && pick(event), {
      capture: true,
    });
    // A finger picks as it lifts, so that scrolling past the chart picks nothing. Plot finds the
    // datum only in the next frame, which a quick tap does not wait for.
    chart.addEventListener("pointerup", (event) => {
      if (!isMouse(event)) requestAnimationFrame(() => pick(event));
    });
    box.current?.replaceChildren(chart);
  }, [draw, width, onPoint, onPick]);

  return (
    <div ref={box} class={onPick ? "figure pickable" : "figure"} role="img" aria-label={label} />
  );
}
