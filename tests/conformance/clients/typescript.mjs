// Usage: typescript.mjs URL
//
// Drives fixture-server with both generations of the official TypeScript client.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import * as v2 from "@modelcontextprotocol/client";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as TransportV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import {
  ElicitRequestSchema,
  ResourceUpdatedNotificationSchema,
} from "@modelcontextprotocol/sdk/types.js";

const url = new URL(process.argv[2]);
const info = { name: "typescript", version: "1.0.0" };
const capabilities = { elicitation: { form: {} } };
const uri = "test://watched-resource";
const STEPS = 200;

async function connectV1() {
  const client = new ClientV1(info, { capabilities });
  const transport = new TransportV1(url);
  await client.connect(transport);
  return {
    client,
    revision: transport.protocolVersion,
    call: (params, options) => client.callTool(params, undefined, options),
    onQuestion: (handler) => client.setRequestHandler(ElicitRequestSchema, handler),
    async watch(handler) {
      client.setNotificationHandler(ResourceUpdatedNotificationSchema, handler);
      await client.subscribeResource({ uri });
    },
  };
}

async function connectV2(mode) {
  const client = new v2.Client(info, { capabilities, versionNegotiation: { mode } });
  await client.connect(new v2.StreamableHTTPClientTransport(url));
  return {
    client,
    revision: client.getNegotiatedProtocolVersion(),
    call: (params, options) => client.callTool(params, options),
    onQuestion: (handler) => client.setRequestHandler("elicitation/create", handler),
    async watch(handler) {
      client.setNotificationHandler("notifications/resources/updated", handler);
      if (mode === "legacy") await client.subscribeResource({ uri });
      else await client.listen({ resourceSubscriptions: [uri] });
    },
  };
}

async function until(what, isDone) {
  const deadline = Date.now() + 20_000;
  while (!(await isDone())) {
    assert(Date.now() < deadline, `timed out before ${what}`);
    await sleep(10);
  }
}

async function check(name, revision, peer) {
  const text = async (name, args, options) => {
    const result = await peer.call({ name, arguments: args }, options);
    assert(!result.isError, JSON.stringify(result));
    return result.content[0].text;
  };
  assert.equal(peer.revision, revision);

  const { tools } = await peer.client.listTools();
  assert.deepEqual(tools.find((tool) => tool.name === "echo").inputSchema.required, ["text"]);
  assert.equal(await text("echo", { text: "grüß\r\ndich 🦀" }), "grüß\r\ndich 🦀");
  assert.equal(await text("test_custom_header", { region: " Zürich " }), " Zürich ");
  const point = { latitude: 47.5, label: null };
  const structured = await peer.call({ name: "test_structured_content", arguments: point });
  assert.deepEqual(structured.structuredContent, point);

  const steps = [];
  const onprogress = ({ progress }) => steps.push(progress);
  assert.equal(await text("stream", { count: STEPS }, { onprogress }), "done");
  assert.deepEqual(steps, Array.from({ length: STEPS }, (_, index) => index + 1));

  peer.onQuestion(() => ({ action: "accept", content: { ok: true } }));
  assert.equal(await text("confirm"), "confirmed");
  peer.onQuestion(() => ({ action: "decline" }));
  assert.equal(await text("confirm"), "declined");

  const abort = new AbortController();
  const cancelled = assert.rejects(text("sleep", { ms: 600_000 }, { signal: abort.signal }));
  await until("the call started", async () => (await text("running")) === "1");
  abort.abort();
  await cancelled;
  await until("the handler stopped", async () => (await text("running")) === "0");

  const changes = [];
  await peer.watch(({ params }) => changes.push(params.uri));
  await text("touch", { uri: "test://static-text" });
  await text("touch", { uri });
  await until("the change came", () => changes.length > 0);
  assert.deepEqual(changes, [uri]);

  await peer.client.close();
  console.log(`${revision}: ${name} passed`);
}

await check("@modelcontextprotocol/sdk", "2025-11-25", await connectV1());
await check("@modelcontextprotocol/client", "2025-11-25", await connectV2("legacy"));
await check("@modelcontextprotocol/client", "2026-07-28", await connectV2("auto"));
