import { flowCommand } from "../operator/flow.ts";

export default flowCommand("pause", "Stops deliveries to an origin. Its events are still accepted, and wait.");
