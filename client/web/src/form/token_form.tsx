import { useState } from "preact/hooks";
import { Card } from "../widgets/card";
import { Complaint } from "./field";

interface Props {
  /** The server has refused a token already. */
  refused: boolean;
  onToken: (token: string) => void;
}

export function TokenForm({ refused, onToken }: Props) {
  const [token, setToken] = useState("");
  return (
    <Card title="This server needs a token">
      <form
        class="token"
        onSubmit={(event) => {
          event.preventDefault();
          onToken(token.trim());
        }}
      >
        <input
          type="password"
          aria-label="Token"
          required
          pattern="\s*[!-~]+\s*"
          title="Printable ASCII, without spaces"
          value={token}
          onInput={(event) => setToken(event.currentTarget.value)}
        />
        <button>Use token</button>
      </form>
      <Complaint id="token">{refused && "The server refused that token."}</Complaint>
      <p class="caption">It is kept until this tab closes, and is never part of a link.</p>
    </Card>
  );
}
