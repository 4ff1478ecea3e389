import { node } from "../process.ts";

node("scripts/build.ts");
node("scripts/deploy.ts", ...process.argv.slice(2));
