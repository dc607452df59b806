import { paint } from "../charts/figure";

export interface Key {
  label: string;
  color: string;
  /** Default: a square. */
  shape?: "dot" | "ring" | "band" | "dashes";
}

export function Legend({ keys, children }: { keys: readonly Key[]; children?: string | false }) {
  return (
    <ul class="legend">
      {keys.map(({ label, color, shape }) => (
        <li key={label}>
          <i class={shape} style={{ color: paint(color) }} />
          {label}
        </li>
      ))}
      {children && <li>{children}</li>}
    </ul>
  );
}
