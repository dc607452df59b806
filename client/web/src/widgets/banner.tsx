import type { ComponentChildren } from "preact";

export function Banner({ tagline, children }: { tagline: string; children?: ComponentChildren }) {
  return (
    <header class="banner">
      <svg viewBox="0 0 32 32" aria-hidden="true">
        <rect width="32" height="32" rx="7" />
        <path d="M8 8v9h8v7h9" />
        {[8, 16, 24].map((at) => (
          <circle key={at} cx={at} cy={at === 16 ? 17 : at} r="3" />
        ))}
      </svg>
      <h1>meshplan</h1>
      <p>{tagline}</p>
      {children}
    </header>
  );
}
