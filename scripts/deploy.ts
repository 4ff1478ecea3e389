// Validates the configuration, then runs `wrangler deploy` with the same arguments.
import { spawnSync } from "node:child_process";
import { parseArgs } from "node:util";
import { readText } from "../js/cli/files.ts";
import { fail, node, VARCO, WRANGLER } from "./process.ts";

const args = process.argv.slice(2);
const options = {
  config: { type: "string", short: "c" },
  env: { type: "string", short: "e" },
  "secrets-file": { type: "string" },
} as const;
const { values } = parseArgs({ args, options, strict: false });

const secrets = values["secrets-file"] ? readText(String(values["secrets-file"])) : "";
if ([...args, secrets].some((text) => text.includes("VARCO_LOCAL"))) {
  fail("Nothing was deployed: VARCO_LOCAL turns the jurisdiction off, and is for local runs alone.");
}

const which = ["config", "env"].flatMap((name) => (values[name] ? `--${name}=${values[name]}` : []));
const check = spawnSync(process.execPath, [VARCO, "check", "--deploy", ...which], { stdio: "inherit" });
if (check.status !== 0) fail("Nothing was deployed. docs/deploy.md has the steps.");
node(WRANGLER, "deploy", ...args);
