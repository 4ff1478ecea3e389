// Builds js/generated/console.js: the console as one page, and the policy that admits only its script and style.

import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const [script, style] = await Promise.all([bundle("www/console/main.ts"), bundle("www/console/console.css")]);
const page = readFileSync("www/console/index.html", "utf8")
  .replace(/\r?\n\s*/g, "\n")
  .replace("<!-- style -->", () => `<style>${style}</style>`)
  .replace("<!-- script -->", () => `<script type="module">${script}</script>`);
const policy = [
  "default-src 'none'",
  `script-src ${hashOf(script)}`,
  `style-src ${hashOf(style)}`,
  "connect-src 'self'",
  "img-src data:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join("; ");

mkdirSync("js/generated", { recursive: true });
writeFileSync(
  "js/generated/console.js",
  `export const PAGE = ${JSON.stringify(page)};\nexport const POLICY = ${JSON.stringify(policy)};\n`,
);
writeFileSync(
  "js/generated/console.d.ts",
  "export declare const PAGE: string;\nexport declare const POLICY: string;\n",
);

async function bundle(entry: string): Promise<string> {
  const target = ["chrome123", "firefox124", "safari17.5"];
  const built = await build({ entryPoints: [entry], bundle: true, minify: true, format: "esm", target, write: false });
  return built.outputFiles.map(({ text }) => text.trim()).join("");
}

function hashOf(text: string): string {
  return `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
}
