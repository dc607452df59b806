import { useEffect, useState } from "preact/hooks";

/** Plain HTTP beyond loopback has no clipboard API, only the older command. */
async function copy(text: string): Promise<boolean> {
  if (isSecureContext) {
    return navigator.clipboard.writeText(text).then(
      () => true,
      () => false,
    );
  }
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill, { once: true });
  return document.execCommand("copy");
}

export function CopyButton({ label, text }: { label: string; text: () => string }) {
  const [outcome, setOutcome] = useState("");
  useEffect(() => {
    const timer = setTimeout(() => setOutcome(""), 1500);
    return () => clearTimeout(timer);
  }, [outcome]);
  const onClick = () => void copy(text()).then((ok) => setOutcome(ok ? "Copied" : "Not copied"));
  return (
    <button type="button" aria-live="polite" onClick={onClick}>
      {outcome || label}
    </button>
  );
}
