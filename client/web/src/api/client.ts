import type { ErrorBody, Routes } from "./messages";

const TOKEN_KEY = "meshplan-token";
const RETRY_MILLISECONDS = [30, 100, 300, 1000];

/** A refusal or a failure, worded for the user. */
export class Fault extends Error {
  constructor(
    message: string,
    /** The request field or launch flag at fault, if there is one. */
    readonly field = "",
    /** The HTTP status, or 0 without one. */
    readonly status = 0,
  ) {
    super(message);
  }
}

export function pause(milliseconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

async function faultOf(response: Response): Promise<Fault> {
  // A proxy's error page is not JSON.
  const body = (await response.json().catch(() => ({}))) as Partial<ErrorBody>;
  const message = body.message ?? `The server answered with status ${response.status}.`;
  return new Fault(message, body.field, response.status);
}

/** The server that served the page. */
export class Client {
  /** A token is kept for this tab alone, and never enters the URL. */
  constructor(readonly token = sessionStorage.getItem(TOKEN_KEY) ?? "") {
    if (token) sessionStorage.setItem(TOKEN_KEY, token);
  }

  /** Retries while the server is busy. Aborting `signal` stops the server's work too. */
  async call<Route extends keyof Routes>(
    route: Route,
    request: Routes[Route][0],
    signal: AbortSignal,
  ): Promise<Routes[Route][1]> {
    const body = JSON.stringify(request);
    let response = await this.post(route, body, signal);
    for (const milliseconds of RETRY_MILLISECONDS) {
      if (response.status !== 429 && response.status !== 503) break;
      await pause(milliseconds);
      response = await this.post(route, body, signal);
    }
    if (!response.ok) throw await faultOf(response);
    return (await response.json()) as Routes[Route][1];
  }

  private async post(route: string, body: string, signal: AbortSignal): Promise<Response> {
    const headers = new Headers({ "Content-Type": "application/json" });
    if (this.token) headers.set("Authorization", `Bearer ${this.token}`);
    try {
      // Relative, so that the page also works below a proxy's path prefix.
      return await fetch(`v1/${route}`, { method: "POST", headers, body, signal });
    } catch {
      throw new Fault("The server cannot be reached. Check that it is still running.");
    }
  }
}
