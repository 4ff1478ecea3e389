import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { VARCO } from "../../scripts/process.ts";
import { inTurns, type Rival, table } from "../report.ts";
import { eventBody, SECRET, signedHeaders } from "./events.ts";

const folder = mkdtempSync(join(tmpdir(), "varco-bench-"));
mkdirSync(join(folder, "node_modules"));
symlinkSync(resolve("."), join(folder, "node_modules/varco"));
for (const name of ["stripe", "standardwebhooks"]) {
  symlinkSync(resolve("node_modules", name), join(folder, "node_modules", name));
}

const body = eventBody(1024).toString();
const headers = { ...signedHeaders("stripe", body), ...signedHeaders("standard-webhooks", body) };
const FIRST_USE = {
  varco: 'loaded.createVerifier({ scheme: "stripe", secrets: [secret] }).verify({ headers, body })',
  stripe: '(loaded.default ?? loaded).webhooks.constructEvent(body, headers["stripe-signature"], secret)',
  standardwebhooks: "new loaded.Webhook(secret).verify(body, headers)",
};

function coldStart(name: string, use: string, how: "import" | "require"): Rival {
  const script = join(folder, `${name}.${how === "import" ? "mjs" : "cjs"}`);
  writeFileSync(
    script,
    `const [secret, headers, body] = ${JSON.stringify([SECRET, headers, body])};
    const start = performance.now();
    const loaded = ${how === "import" ? "await import" : "require"}("${name}");
    ${use};
    console.log(performance.now() - start);`,
  );
  return () => Number(execFileSync(process.execPath, [script], { stdio: "pipe" }));
}

const row = table({
  title: "Loading and verifying once in a new process, in ms",
  rivals: Object.keys(FIRST_USE),
  ratios: { ratio: ["stripe", "standardwebhooks"] },
});
for (const how of ["import", "require"] as const) {
  const rivals = Object.entries(FIRST_USE).map(([name, use]) => [name, coldStart(name, use, how)]);
  row(how, await inTurns(Object.fromEntries(rivals), 9));
}
rmSync(folder, { recursive: true });

function wallTime(...args: string[]): Rival {
  return () => {
    const start = performance.now();
    execFileSync(process.execPath, args, { stdio: "pipe" });
    return performance.now() - start;
  };
}

const commands = {
  "varco --help": wallTime(VARCO, "--help"),
  "varco secret": wallTime(VARCO, "secret"),
  "empty Node": wallTime("-e", "0"),
};
table({ title: "The command, in ms", rivals: Object.keys(commands) })("start to exit", await inTurns(commands, 9));
console.log(`\nThe library's wasm is ${gzipSync(readFileSync("dist/varco.wasm")).length} bytes gzipped.`);
