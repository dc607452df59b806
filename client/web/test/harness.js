// The real server on loopback, and headless Chromium to look at it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:net";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

/** Llama 3 70B on 64 H100, the benchmarks' job B. */
export const JOB_B = { model: "llama3-70b", cluster: "dgx-h100", gpus: 64, seq: 8192, batch: 128 };

export const fragment = (state) => `#${new URLSearchParams(state)}`;

export function binary(name) {
  const built = fileURLToPath(new URL("../../../build/bin", import.meta.url));
  return join(process.env.MESHPLAN_BIN_DIR ?? built, name);
}

async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

export async function startServer(...flags) {
  const address = `127.0.0.1:${await freePort()}`;
  const url = `http://${address}/`;
  const server = spawn(
    binary("meshplan-server"),
    ["--listen", "127.0.0.1:0", "--http", address, "--log-level", "error", ...flags],
    { stdio: ["ignore", "ignore", "inherit"] },
  );
  await once(server, "spawn");
  const ended = once(server, "exit");
  const stop = () => (server.kill(), ended);
  process.once("exit", stop);
  for (let tries = 0; tries < 200 && server.exitCode === null; tries++) {
    const script = await fetch(`${url}app.js`).catch(() => sleep(50));
    if (!script) continue;
    if (await script.text()) return { url, stop };
    await stop();
    throw new Error("meshplan-server has no page; configure it with -DMESHPLAN_WEB=ON");
  }
  await stop();
  throw new Error("meshplan-server did not start");
}

export function startBrowser() {
  const onPath = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
    process.env.PATH.split(delimiter).map((folder) => join(folder, name)),
  );
  const executablePath = process.env.CHROMIUM ?? onPath.find((path) => existsSync(path));
  if (!executablePath) throw new Error("Install Chromium, or set CHROMIUM to its path");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** Waits until every view shows the answer to the latest input. */
export async function settled(page) {
  await page.waitForFunction(
    () => document.querySelector("main") && !document.querySelector("[aria-busy=true]"),
  );
  // Charts are drawn once their width is known, in the next frame.
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
}
