import { defineCommand, Trouble } from "../command.ts";
import { changeMatching, changeNamed, conclude } from "../operator/change.ts";
import type { Client } from "../operator/client.ts";
import { connect, FILTER_OPTIONS, GATEWAY_HELP, GATEWAY_OPTIONS, readFilter, readNames } from "../operator/options.ts";
import { confirm, needSomeoneToAsk, withProgress } from "../operator/output.ts";
import type { EventName, Filter, StoredEvent } from "../operator/types.ts";
import { erasureWarning, figure } from "../operator/words.ts";

export default defineCommand({
  operands: ["[EVENT...]"],
  description: [
    "Erases events' bodies and order keys for good: those named, or all with one order key or sender's id.",
    "One that is pending or dead is then never delivered. A sender's retry still counts as a duplicate.",
    GATEWAY_HELP,
  ],
  options: {
    key: FILTER_OPTIONS.key,
    id: FILTER_OPTIONS.id,
    yes: { type: "boolean", short: "y", help: "do not ask first" },
    ...GATEWAY_OPTIONS,
  },
  examples: ["varco erase sala/41", "varco erase --key res_7f3a --yes"],

  async run(values, operands) {
    const filter = readFilter(values);
    const names = readNames(operands, filter, values.route);
    if (names.length === 0 && !filter.key && !filter.id) {
      throw new Trouble("Say what to erase: an event such as sala/41, --key or --id.");
    }
    if (!values.yes) needSomeoneToAsk("Erasing cannot be undone");

    const client = await connect(values);
    const routes = names.length > 0 ? [] : await client.routeNames(values);
    if (!values.yes) {
      const events = (await preview(client, names, routes, filter)).filter((event) => event.hasBody);
      if (events.length === 0 || !(await confirm(`${erasureWarning(events)} Erase?`))) {
        return conclude("erase", { total: 0, refused: [] }, values.json);
      }
      // Exactly what was agreed to, and not what has arrived since.
      return conclude("erase", await changeNamed(client, "erase", events), values.json);
    }
    const work =
      names.length > 0 ? changeNamed(client, "erase", names) : changeMatching(client, "erase", routes, filter);
    return conclude("erase", await work, values.json);
  },
});

function preview(client: Client, names: EventName[], routes: string[], filter: Filter): Promise<StoredEvent[]> {
  return withProgress(async (report) => {
    const found: StoredEvent[] = [];
    for (const name of names) found.push(await client.event(name));
    for await (const { events, more } of routes.length > 0 ? client.search(routes, filter) : []) {
      found.push(...events);
      if (more) report(`Found ${figure(found.length)} so far…`);
    }
    return found;
  });
}
