// `npm test` runs everything; `npm test -- FILE…` builds and runs those JavaScript tests alone.
import { node, OFFLINE_WRANGLER, run } from "../process.ts";

Object.assign(process.env, OFFLINE_WRANGLER);
const files = process.argv.slice(2);

node("scripts/build.ts");
if (files.length === 0) run("cargo", "test", "--workspace", "--locked");
node("--test", "--test-reporter=spec", "--test-concurrency=3", ...(files.length > 0 ? files : ["tests/**/*.test.js"]));
