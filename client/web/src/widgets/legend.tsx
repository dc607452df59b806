import { paint } from "../charts/figure";

export interface Key {
  label: string;
  color: string;
  /** Default: a square. */
  shape?: "dot" | "ring" | "band" | "dashes";
}

export function Legend({ keys }: { keys: readonly Key[] }) {
  return (
    <ul class="legend">
      {keys.map(({ label, color, shape }) => (
        <li key={label}>
          <i class={shape} style={{ color: paint(color) }} />
          {label}
        </li>
      ))}
    </ul>
  );
}
