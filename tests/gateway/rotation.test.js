// The steps of docs/rotation.md, followed while traffic flows.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { startGateway, until } from "../support/gateway.js";
import { automation, rolchat, sala } from "../support/vendors.js";

const soon = new Date(Date.now() + 3_600_000).toISOString();
const env = { A: "a", B: "b", C: "c" };

/** Sends events all through `steps`, retrying only what the vendor would, and expects them all. */
async function rotate(t, route, make, steps) {
  const gateway = await startGateway(t, { routes: { [route]: { secrets: ["A"] } }, env });
  const vendor = { secrets: ["a"] };
  const [events, finalAnswers] = [[], []];
  const deliver = async (id) => {
    const body = JSON.stringify({ id });
    const attempt = () => gateway.send(make({ id, body, secret: vendor.secrets[0], secrets: vendor.secrets }));
    for (;;) {
      const { status = 503 } = await attempt().catch(() => ({}));
      if (status !== 503) return finalAnswers.push(status);
      await sleep(50);
    }
  };
  const traffic = setInterval(() => events.push(deliver(`e${events.length}`)), 15);
  t.after(() => clearInterval(traffic));
  const pause = async () => {
    const before = events.length;
    await until(() => events.length > before + 5);
  };
  await steps({
    gateway,
    deploy: (settings, more) => pause().then(() => gateway.restart({ routes: { [route]: settings }, ...more })),
    vendorSigns: (...secrets) => pause().then(() => Object.assign(vendor, { secrets })),
  });
  await pause();
  clearInterval(traffic);
  await Promise.all(events);
  assert.deepEqual([...new Set(finalAnswers)], [200]);
  await until(
    () => new Set(gateway.origin.delivered.filter((r) => r.verified).map((r) => r.id)).size === events.length,
  );
  return gateway;
}

describe("rotation", { concurrency: 2 }, () => {
  for (const [route, make] of Object.entries({ chat: rolchat, auto: automation })) {
    test(`RolChat (${route}), twice over`, (t) =>
      rotate(t, route, make, async ({ deploy, vendorSigns }) => {
        await deploy({ secrets: ["A"], rotating_until: soon });
        await vendorSigns("b");
        await deploy({ secrets: ["B", { name: "A", expires: soon }], rotating_until: soon });
        await vendorSigns("c");
        await deploy({ secrets: ["C", { name: "B", expires: soon }] });
        await deploy({ secrets: ["C"] });
      }));
  }

  test("Gestione Sala, whose second rotation signs with the newest secret and the oldest", (t) =>
    rotate(t, "sala", sala, async ({ deploy, vendorSigns }) => {
      await vendorSigns("b", "a");
      await deploy({ secrets: ["B", { name: "A", expires: soon }] });
      await vendorSigns("c", "a");
      await deploy({ secrets: ["C", { name: "A", expires: soon }] });
      await vendorSigns("c");
      await deploy({ secrets: ["C"] });
    }));

  test("a leak: the old secret is shut out first", (t) =>
    rotate(t, "chat", rolchat, async ({ gateway, deploy, vendorSigns }) => {
      await deploy({ secrets: ["A"], rotating_until: soon }, { env: { A: "a random value that nobody has" } });
      assert.equal((await gateway.send(rolchat({ secret: "a" }))).status, 503);
      await vendorSigns("b");
      await deploy({ secrets: ["A"] }, { env: { A: "b" } });
      assert.equal((await gateway.send(rolchat({ secret: "a" }))).status, 401);
    }));

  test("the origin's secret, with two signatures meanwhile", (t) =>
    rotate(t, "sala", sala, async ({ gateway, deploy }) => {
      const NEW = `whsec_${btoa("the origin's next secret")}`;
      const settings = (secret) => ({ origins: { app: { secret } }, env: { ...env, NEW } });
      await deploy({ secrets: ["A"] }, settings(["NEW", "APP_SECRET"]));
      await until(() => gateway.origin.delivered.at(-1)?.headers["webhook-signature"].includes(" "));
      gateway.origin.secret = NEW;
      await deploy({ secrets: ["A"] }, settings("NEW"));
    }));
});
