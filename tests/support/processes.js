import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

/** A folder that is removed after the test. */
export function temporaryFolder(t) {
  const folder = mkdtempSync(join(tmpdir(), "varco-"));
  t.after(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Starts a program, and waits for a line of its output that matches `ready`. It is killed after the test. */
export async function startProcess(t, program, args, ready, options = {}) {
  const child = spawn(program, args, { stdio: ["ignore", "pipe", "inherit"], ...options });
  const closed = new Promise((resolve) => child.once("close", resolve));
  const kill = () => {
    child.kill("SIGKILL");
    return closed;
  };
  t.after(kill);
  const match = await new Promise((resolve, reject) => {
    createInterface(child.stdout).on("line", (line) => ready.test(line) && resolve(line.match(ready)));
    child.once("error", reject);
    closed.then(() => reject(new Error(`${program} ended before it was ready`)));
  });
  return { child, match, kill };
}
