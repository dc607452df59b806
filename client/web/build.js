// Bundles the page into dist/.
import { createHash } from "node:crypto";
import { copyFile, readFile, writeFile } from "node:fs/promises";
import { build } from "esbuild";

await build({
  entryPoints: [
    { in: "src/main.tsx", out: "app" },
    { in: "src/styles/index.css", out: "app" },
  ],
  outdir: "dist",
  bundle: true,
  minify: true,
  target: "es2022",
  logLevel: "warning",
});
for (const name of ["index.html", "icon.svg"]) await copyFile(`static/${name}`, `dist/${name}`);

/** A report inlines the script and the style, so its policy names each by its hash. */
async function inlineHash(/** @type {string} */ name) {
  const text = await readFile(`dist/${name}`, "utf8");
  if (/<!--|<\/(script|style)/i.test(text)) throw new Error(`${name} cannot be inlined in HTML`);
  return `sha256-${createHash("sha256").update(text).digest("base64")}`;
}

const report = (await readFile("static/report.html", "utf8"))
  .replace("@SCRIPT_HASH@", await inlineHash("app.js"))
  .replace("@STYLE_HASH@", await inlineHash("app.css"));
await writeFile("dist/report.html", report);
