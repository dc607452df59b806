import { useLayoutEffect, useState } from "preact/hooks";
import { Fault } from "./client";

export type Ask<T> = (signal: AbortSignal) => Promise<T>;

export interface Reply<T> {
  /** The last answer. It outlives its question, so that the page does not blink between two. */
  value?: T;
  /** Why the latest question has no answer. */
  fault?: Fault;
  /** The value or the fault belongs to an earlier question. */
  pending: boolean;
}

/** Asks whenever `ask` changes, and aborts the question before. */
export function useReply<T>(ask: Ask<T> | undefined): Reply<T> {
  const [last, setLast] = useState<{ ask?: Ask<T>; value?: T; fault?: Fault }>({});
  // Not useEffect, which would wait for the next frame.
  useLayoutEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    ask?.(signal).then(
      (value) => {
        if (!signal.aborted) setLast({ ask, value });
      },
      (error: unknown) => {
        const fault = error instanceof Fault ? error : new Fault(String(error));
        if (!signal.aborted) setLast(({ value }) => ({ ask, value, fault }));
      },
    );
    return () => controller.abort();
  }, [ask]);
  return { value: last.value, fault: last.fault, pending: ask !== undefined && last.ask !== ask };
}
