// The time from a changed input to the redrawn front, for job B.
import {
  JOB_B,
  PATIENCE_MILLISECONDS,
  fragment,
  settled,
  startBrowser,
  startServer,
} from "./harness.js";

const ROUNDS = 20;

/** Runs in the page: types `value`, and times the first frame painted with a new front. */
function timeChange([id, value]) {
  return new Promise((done) => {
    const front = document.querySelector(".figure");
    const input = document.getElementById(id);
    performance.clearResourceTimings();
    const start = performance.now();
    const painted = () => {
      const call = performance.getEntriesByName(new URL("v1/search", location.href).href)[0];
      done({ total: performance.now() - start, call: call.duration });
    };
    new MutationObserver((_, observer) => {
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(painted));
    }).observe(front, { childList: true });
    input.value = value;
    input.dispatchEvent(new Event("input", { bubbles: true }));
  });
}

function percentile(values, share) {
  return [...values].sort((a, b) => a - b)[Math.ceil(share * values.length) - 1];
}

const server = await startServer();
const browser = await startBrowser();
try {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  page.setDefaultTimeout(PATIENCE_MILLISECONDS);
  await page.goto(server.url + fragment(JOB_B));
  const detours = [
    ["gpus", 128],
    ["seq", 4096],
    ["batch", 256],
    ["hbm", 60],
  ];
  const samples = [];
  for (let round = 0; round < ROUNDS; round++) {
    // Away from job B, then back: the way back is timed.
    const [id, value] = detours[round % detours.length];
    await settled(page);
    await page.evaluate(timeChange, [id, value]);
    await settled(page);
    samples.push(await page.evaluate(timeChange, [id, JOB_B[id] ?? ""]));
  }
  console.log(`${ROUNDS} changes in Chromium ${browser.version()}; median, 90th percentile, worst`);
  for (const [key, label] of [
    ["total", "input to painted front"],
    ["call", "of which POST /v1/search"],
  ]) {
    const figures = [0.5, 0.9, 1].map((share) =>
      percentile(
        samples.map((sample) => sample[key]),
        share,
      ),
    );
    console.log(label.padEnd(26), ...figures.map((ms) => `${ms.toFixed(0)} ms`.padStart(8)));
  }
} finally {
  await Promise.all([browser.close(), server.stop()]);
}
