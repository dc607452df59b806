import type { ComponentChildren } from "preact";

/** A box that scrolls, by keyboard too. */
export function Scroller({ label, children }: { label: string; children: ComponentChildren }) {
  return (
    <div class="scroller" tabIndex={0} role="group" aria-label={label}>
      {children}
    </div>
  );
}
