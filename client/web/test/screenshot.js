// Takes the picture of the page that the docs show: screenshot.js FILE.
import { JOB_B, fragment, settled, startBrowser, startServer } from "./harness.js";

const server = await startServer();
const browser = await startBrowser();
try {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  await page.goto(server.url + fragment(JOB_B));
  await settled(page);
  const launch = await page.getByRole("region", { name: "Launch" }).boundingBox();
  const clip = { x: 0, y: 0, width: 1440, height: launch.y };
  await page.screenshot({ path: process.argv[2], fullPage: true, clip });
} finally {
  await Promise.all([browser.close(), server.stop()]);
}
