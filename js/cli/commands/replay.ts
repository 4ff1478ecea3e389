import { defineCommand, Trouble } from "../command.ts";
import { changeMatching, changeNamed, conclude } from "../operator/change.ts";
import { connect, FILTER_OPTIONS, GATEWAY_HELP, GATEWAY_OPTIONS, readFilter, readNames } from "../operator/options.ts";
import { confirm, needSomeoneToAsk } from "../operator/output.ts";

export default defineCommand({
  operands: ["[EVENT...]"],
  description: [
    "Queues events for delivery again: those named, or all that match, oldest first.",
    "A dead letter keeps its webhook-id. A delivered event gets a new one, so the origin handles it twice.",
    GATEWAY_HELP,
  ],
  options: {
    ...FILTER_OPTIONS,
    state: { ...FILTER_OPTIONS.state, help: "dead (the default with any other filter), delivered or unwanted" },
    yes: { type: "boolean", short: "y", help: "do not ask before replaying delivered events in bulk" },
    ...GATEWAY_OPTIONS,
  },
  examples: ["varco replay sala/41", "varco replay --state dead", "varco replay --state delivered --since 2h"],

  async run(values, operands) {
    const filter = readFilter(values);
    const names = readNames(operands, { ...filter, origin: undefined }, values.route);
    if (names.length === 0 && Object.keys(filter).length === 0) {
      throw new Trouble("Say what to replay: an event such as sala/41, or a filter such as --state dead.");
    }
    const asks = filter.state === "delivered" && !values.yes;
    if (asks) needSomeoneToAsk("The origin would handle these events twice");

    const client = await connect(values);
    if (names.length > 0) {
      return conclude("replay", await changeNamed(client, "replay", names, filter.origin), values.json);
    }
    const routes = await client.routeNames(values);
    if (asks && !(await confirm("The origin has had these events, and will take them for new ones. Replay them?"))) {
      return conclude("replay", { total: 0, refused: [] }, values.json);
    }
    return conclude("replay", await changeMatching(client, "replay", routes, filter), values.json);
  },
});
