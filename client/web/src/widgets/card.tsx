import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";

interface Props {
  title: string;
  /** Beside the title. */
  tools?: ComponentChildren;
  /** Spans the page, where there are two columns. */
  wide?: boolean;
  children: ComponentChildren;
}

export function Card({ title, tools, wide, children }: Props) {
  const id = useId();
  return (
    <section class={wide ? "card wide" : "card"} aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        {tools}
      </header>
      {children}
    </section>
  );
}
