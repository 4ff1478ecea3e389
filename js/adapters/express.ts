// Express hands its routes Node's own request and response.
export { nodeHandler as expressHandler } from "./node.ts";
