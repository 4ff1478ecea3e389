// `npm run deploy -- ARGUMENTS` validates the configuration, then runs `wrangler deploy ARGUMENTS`.
import { spawnSync } from "node:child_process";
import { parseArgs } from "node:util";
import { fail, node, VARCO, WRANGLER } from "../process.ts";

const args = process.argv.slice(2);
const options = { config: { type: "string", short: "c" }, env: { type: "string", short: "e" } } as const;
const { values } = parseArgs({ args, options, strict: false });
const which = Object.keys(options).flatMap((name) => (values[name] ? `--${name}=${values[name]}` : []));

node("scripts/build.ts");
const check = spawnSync(process.execPath, [VARCO, "check", "--deploy", ...which], { stdio: "inherit" });
if (check.status !== 0) fail("Nothing was deployed. docs/deploy.md has the steps.");
node(WRANGLER, "deploy", ...args);
