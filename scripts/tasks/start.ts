import { node } from "../process.ts";

node("scripts/build.ts");
await import("../demo/main.ts");
