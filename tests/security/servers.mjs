// Starts the servers of one check on loopback, and ends them when the process exits.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

const { FIXTURE_SERVER, TLS_CERT, TLS_KEY } = process.env;

// Nothing may hang, and a signal must run the exit handlers too.
setTimeout(() => assert.fail("timed out"), 180_000).unref();
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

/** Runs fixture-server, over TLS where the runtime has it, and gives its URL. */
export async function startFixture(runtime, flags) {
  const tls = runtime === "tower" ? [] : ["--tls-cert", TLS_CERT, "--tls-key", TLS_KEY];
  const all = ["--runtime", runtime, "--listen", "127.0.0.1:0", ...tls, ...flags];
  const child = spawn(FIXTURE_SERVER, all, { stdio: ["ignore", "pipe", "inherit"] });
  process.on("exit", () => child.kill("SIGKILL"));
  child.on("exit", (status) => assert.fail(`fixture-server ended with ${status}`));
  const [line] = await once(createInterface(child.stdout), "line");
  const url = new URL(line);
  assert.equal(url.protocol, tls.length ? "https:" : "http:");
  return url;
}

/** Has a Node server listen, and gives its port. */
export async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}
