// Usage: browser.mjs RUNTIME
//
// Opens page.mjs in headless Chromium, from an origin that fixture-server allows and from another.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { X509Certificate, createHash } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { listen, startFixture } from "./servers.mjs";

const script = readFileSync(join(import.meta.dirname, "page.mjs"), "utf8");
const site = createServer(async (request, response) => {
  if (request.url === "/report") site.emit("report", await json(request));
  response.setHeader("content-type", "text/html; charset=utf-8");
  response.end(`<!doctype html><script type="module">${script}</script>`);
});
const port = await listen(site);
const [allowed, other] = [`http://app.test:${port}`, `http://other.test:${port}`];

const flags = ["--token", "alice=secret", "--allow-host", "mcp.test", "--allow-origin", allowed];
const endpoint = await startFixture(process.argv[2], flags);
endpoint.hostname = "mcp.test";

const { publicKey } = new X509Certificate(readFileSync(process.env.TLS_CERT));
const pin = createHash("sha256").update(publicKey.export({ type: "spki", format: "der" }));
const chromiumFlags = [
  "--headless",
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--no-proxy-server",
  "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND",
  `--ignore-certificate-errors-spki-list=${pin.digest("base64")}`,
  // Chromium does not start as root with its sandbox.
  ...(process.getuid() === 0 ? ["--no-sandbox"] : []),
];

async function visit(origin) {
  const profile = `--user-data-dir=${mkdtempSync(join(import.meta.dirname, "profile-"))}`;
  const page = `${origin}/?${new URLSearchParams({ endpoint })}`;
  // In a process group of its own, so that its helpers end with it.
  const options = { stdio: "ignore", detached: true };
  const browser = spawn("chromium", [...chromiumFlags, profile, page], options);
  const end = () => process.kill(-browser.pid, "SIGKILL");
  process.on("exit", end);
  const ended = once(browser, "exit");
  const [report] = await Promise.race([once(site, "report"), ended]);
  assert.equal(browser.exitCode, null, "Chromium ended before the page reported");
  process.off("exit", end);
  end();
  await ended;
  return report;
}

assert.deepEqual(await visit(allowed), {
  stateless: [1, 2, 3, "done"],
  live: [1],
  session: [1, 2, 3, "done", true],
  challenge: [401, 'Bearer realm="mcp"'],
  reachable: "opaque",
});
console.log("ok: a page of an allowed origin calls a tool and reads its progress");

const blocked = "TypeError: Failed to fetch";
assert.deepEqual(await visit(other), {
  stateless: blocked,
  live: blocked,
  session: blocked,
  challenge: blocked,
  reachable: "opaque",
});
console.log("ok: a page of another origin fails");
process.exit(0);
