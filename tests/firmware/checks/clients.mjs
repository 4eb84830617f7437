// Usage: clients.mjs URL
//
// Calls the firmware with both generations of the official TypeScript client.

import assert from "node:assert/strict";
import * as v2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const url = new URL(process.argv[2]);
const info = { name: "typescript", version: "1.0.0" };

async function check(label, client, call) {
  const names = (await client.listTools()).tools.map((tool) => tool.name);
  assert.deepEqual(names, ["echo", "memory", "stream"]);
  const echoed = await call({ name: "echo", arguments: { text: "grüß dich 🦀" } });
  assert.equal(echoed.content[0].text, "grüß dich 🦀");

  // These clients drop a report that arrives together with the result, hence the delay.
  const steps = [];
  const onprogress = ({ progress }) => steps.push(progress);
  const last = await call({ name: "stream", arguments: { count: 5, delay_ms: 100 } }, { onprogress });
  assert.deepEqual([steps, last.content[0].text], [[1, 2, 3, 4, 5], "done"]);
  await client.close();
  console.log(`${label} passed`);
}

const v1 = new Client(info);
await v1.connect(new StreamableHTTPClientTransport(url));
await check("2025-11-25: @modelcontextprotocol/sdk", v1, (params, options) =>
  v1.callTool(params, undefined, options),
);

for (const [mode, revision] of [
  ["legacy", "2025-11-25"],
  ["auto", "2026-07-28"],
]) {
  const client = new v2.Client(info, { versionNegotiation: { mode } });
  await client.connect(new v2.StreamableHTTPClientTransport(url));
  assert.equal(client.getNegotiatedProtocolVersion(), revision);
  await check(`${revision}: @modelcontextprotocol/client`, client, client.callTool.bind(client));
}
