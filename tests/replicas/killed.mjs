// Usage: killed.mjs GENERATION DOOMED_URL OTHER_URL DOOMED_PID
//
// Kills the replica that runs a call of an official TypeScript client. The call must fail with the
// server's error rather than time out, and the session must go on.

import assert from "node:assert/strict";
import * as v2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [generation, doomed, other, pid] = process.argv.slice(2);
const isV1 = generation === "1";
const sdk = isV1 ? { Client, StreamableHTTPClientTransport } : v2;

let target = doomed;
const client = new sdk.Client({ name: "killed", version: "1" }, { versionNegotiation: { mode: "legacy" } });
const balance = (_, init) => fetch(target, init);
await client.connect(new sdk.StreamableHTTPClientTransport(new URL(doomed), { fetch: balance }));
const call = (params, options) =>
  isV1 ? client.callTool(params, undefined, options) : client.callTool(params, options);

function onprogress() {
  if (target === doomed) process.kill(Number(pid), "SIGKILL");
  target = other;
}
await assert.rejects(
  call({ name: "stream", arguments: { count: 1000, delay_ms: 100 } }, { onprogress, timeout: 30_000 }),
  /the replica that ran this call has stopped/,
);
const { content } = await call({ name: "echo", arguments: { text: "alive" } });
assert.equal(content[0].text, "alive");
await client.close();
console.log(`ok: TypeScript client ${generation} reports the killed call, and goes on`);
