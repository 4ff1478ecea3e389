import { flowCommand } from "../operator/flow.ts";

export default flowCommand("resume", "Starts deliveries to a paused origin again, beginning with its backlog.");
