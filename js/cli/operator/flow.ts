import { type Command, defineCommand } from "../command.ts";
import { print, printJson } from "../terminal.ts";
import { connect, GATEWAY_HELP, GATEWAY_OPTIONS } from "./options.ts";

/** `pause` and `resume` differ only in their words. */
export function flowCommand(action: "pause" | "resume", description: string): Command {
  return defineCommand({
    operands: ["ORIGIN"],
    description: [description, GATEWAY_HELP],
    options: GATEWAY_OPTIONS,
    examples: [`varco ${action} app`, `varco ${action} app --route sala`],

    async run(values, [origin = ""]) {
      const client = await connect(values);
      const routes = await client.routeNames({ route: values.route, origin });
      for (const route of routes) {
        await client.setFlow(action, route, origin);
        if (!values.json) print(`${action === "pause" ? "Paused" : "Resumed"} ${origin} on ${route}.`);
      }
      if (values.json) printJson({ ok: true, origin, paused: action === "pause", routes });
      return true;
    },
  });
}
