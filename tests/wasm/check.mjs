// Usage: check.mjs MODULE.wasm
//
// Wraps the module as a function from a Request to a Response, and calls a tool through it.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";

// It is given no imports: the core needs nothing from its host.
const { instance } = await WebAssembly.instantiate(await readFile(process.argv[2]), {});
const wasm = instance.exports;

function withBuffer(bytes, use) {
  const buffer = wasm.buffer_new(bytes.length);
  const view = () =>
    new Uint8Array(wasm.memory.buffer, wasm.buffer_start(buffer), wasm.buffer_len(buffer));
  view().set(bytes);
  const outcome = use(buffer, view);
  wasm.buffer_free(buffer);
  return outcome;
}

const host = withBuffer(crypto.getRandomValues(new Uint8Array(32)), (seed) => wasm.start(seed));

async function serve(request) {
  const { method, url } = request;
  const events = { method, url, headers: [...request.headers], body: await request.text() };
  return withBuffer(new TextEncoder().encode(JSON.stringify(events)), (buffer, view) => {
    wasm.answer(host, BigInt(Date.now()), buffer);
    const { body, ...head } = JSON.parse(new TextDecoder().decode(view()));
    return new Response(body || null, head);
  });
}

function reverse(revision, text, url = "http://localhost/mcp") {
  const params = { name: "reverse", arguments: { text } };
  const headers = { "content-type": "application/json", "mcp-protocol-version": revision };
  if (revision === "2026-07-28") {
    Object.assign(headers, { "mcp-method": "tools/call", "mcp-name": "reverse" });
    params._meta = {
      "io.modelcontextprotocol/protocolVersion": revision,
      "io.modelcontextprotocol/clientCapabilities": {},
    };
  }
  const body = JSON.stringify({ jsonrpc: "2.0", id: 7, method: "tools/call", params });
  return serve(new Request(url, { method: "POST", headers, body }));
}

for (const revision of ["2025-11-25", "2026-07-28"]) {
  const response = await reverse(revision, "größer");
  assert.equal(response.status, 200);
  assert.equal(response.headers.get("content-type"), "application/json");
  const { id, result } = await response.json();
  assert.deepEqual([id, result.content], [7, [{ type: "text", text: "reßörg" }]]);
  assert.equal((await (await reverse(revision, 5)).json()).result.isError, true);
  assert.equal((await reverse(revision, "", "http://other.example/mcp")).status, 403);
  console.log(`${revision}: answered under Node`);
}
