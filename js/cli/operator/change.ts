// Replaying and erasing, of named events or in bulk.
import { Trouble } from "../command.ts";
import { note, print, printJson, styled } from "../terminal.ts";
import { type Action, ApiError, type Client } from "./client.ts";
import { nameOf } from "./options.ts";
import { withProgress } from "./output.ts";
import type { EventName, Filter } from "./types.ts";
import { amount, figure } from "./words.ts";

export interface Outcome {
  total: number;
  refused: { event: string; message: string }[];
}

const DONE = { replay: "Replayed", erase: "Erased" };

/** One event that cannot be changed does not stop the others. */
export function changeNamed(client: Client, action: Action, names: EventName[], origin?: string): Promise<Outcome> {
  return tracked(action, async (outcome, report) => {
    // A second replay of one event could find it delivered, and send it again.
    for (const [event, name] of new Map(names.map((name) => [nameOf(name), name]))) {
      try {
        outcome.total += await client.changeOne(action, name, origin);
      } catch (error) {
        if (!(error instanceof ApiError && [404, 409, 410].includes(error.status ?? 0))) throw error;
        outcome.refused.push({ event, message: error.message });
      }
      report();
    }
  });
}

export function changeMatching(client: Client, action: Action, routes: string[], filter: Filter): Promise<Outcome> {
  return tracked(action, async (outcome, report) => {
    for await (const total of client.changeAll(action, routes, filter)) {
      outcome.total = total;
      report();
    }
  });
}

/** The answer is yes if something changed and nothing was refused. */
export function conclude(action: Action, { total, refused }: Outcome, json?: boolean): boolean {
  const ok = total > 0 && refused.length === 0;
  if (json) {
    printJson({ ok, [DONE[action].toLowerCase()]: total, refused });
    return ok;
  }
  for (const { event, message } of refused) note(styled("red", event), "  ", message);
  print(`${DONE[action]} ${amount(total, "event")}.`);
  return ok;
}

function tracked(action: Action, work: (outcome: Outcome, report: () => void) => Promise<void>): Promise<Outcome> {
  const outcome: Outcome = { total: 0, refused: [] };
  return withProgress(async (report) => {
    try {
      await work(outcome, () => report(`${DONE[action]} ${figure(outcome.total)} so far…`));
    } catch (error) {
      if (outcome.total === 0) throw error;
      throw new Trouble(`${(error as Error).message} ${DONE[action]} at least ${figure(outcome.total)} before that.`);
    }
    return outcome;
  });
}
