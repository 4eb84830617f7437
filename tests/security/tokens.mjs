// Usage: tokens.mjs RUNTIME
//
// Calls fixture-server with both generations of the official TypeScript client, and with good and
// bad tokens.

import assert from "node:assert/strict";
import * as v2 from "@modelcontextprotocol/client";
import { ClientCredentialsProvider } from "@modelcontextprotocol/sdk/client/auth-extensions.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ALGORITHMS, issuer, mint } from "./issuer.mjs";
import { startFixture } from "./servers.mjs";

const runtime = process.argv[2];
const info = { name: "typescript", version: "1.0.0" };
const v1 = { Client, ClientCredentialsProvider, StreamableHTTPClientTransport };
const peers = [
  { sdk: v1, revision: "2025-11-25" },
  { sdk: v2, revision: "2026-07-28", options: { versionNegotiation: { mode: "auto" } } },
];
const ECHO = { name: "echo", arguments: { text: "done" } };
const SLEEP = { name: "sleep", arguments: { ms: 0 } };

const bearing = (token) => ({ requestInit: { headers: { authorization: `Bearer ${token}` } } });

async function call(peer, url, transportOptions, params = ECHO) {
  const client = new peer.sdk.Client(info, peer.options);
  const transport = new peer.sdk.StreamableHTTPClientTransport(url, transportOptions);
  try {
    await client.connect(transport);
    assert.equal(transport.protocolVersion, peer.revision);
    assert.equal((await client.callTool(params)).content[0].text, "done");
  } finally {
    await client.close();
  }
}

/** Checks that the call fails, and that the server's last refusal was the one expected. */
async function refused(peer, url, transportOptions, status, challenge, params) {
  let refusal;
  const watching = async (...request) => {
    const response = await fetch(...request);
    if (!response.ok) refusal = response;
    return response;
  };
  await assert.rejects(call(peer, url, { ...transportOptions, fetch: watching }, params));
  assert.equal(refusal?.status, status);
  assert.match(refusal.headers.get("www-authenticate"), challenge);
}

const withSecret = await startFixture(runtime, ["--token", "alice=c2VjcmV0=="]);
const withJwts = await startFixture(runtime, ["--jwt-issuer", issuer, "--tool-scopes", "sleep=rest"]);
const aud = withJwts.href;
const badJwts = {
  expired: [mint({ aud, exp: Math.floor(Date.now() / 1000) - 1 }), /invalid_token.*expired/],
  "wrong-audience": [mint({ aud: withSecret.href }), /invalid_token.*audience/],
  "wrong-issuer": [mint({ aud, iss: `${issuer}/other` }), /invalid_token.*issuer is not trusted/],
  unsigned: [mint({ aud }, "none"), /invalid_token.*not a signed JWT/],
  tampered: [mint({ aud }).replace(/[^.]*$/, mint({}).split(".")[2]), /invalid_token.*signature/],
};

for (const peer of peers) {
  const ok = (what) => console.log(`ok: ${peer.revision} over ${withJwts.protocol} ${what}`);

  await call(peer, withSecret, bearing("c2VjcmV0=="));
  await refused(peer, withSecret, bearing("guess"), 401, /invalid_token/);
  await refused(peer, withSecret, {}, 401, /^Bearer /);
  ok("a static token, and no other");

  for (const algorithm of ALGORITHMS) await call(peer, withJwts, bearing(mint({ aud }, algorithm)));
  ok(`JWTs signed with ${ALGORITHMS.join(", ")}`);

  for (const [token, challenge] of Object.values(badJwts)) {
    await refused(peer, withJwts, bearing(token), 401, challenge);
  }
  ok(`${Object.keys(badJwts).join(", ")} JWTs are refused`);

  const lacking = /insufficient_scope", scope="rest"/;
  await refused(peer, withJwts, bearing(mint({ aud })), 403, lacking, SLEEP);
  await call(peer, withJwts, bearing(mint({ aud, scope: "rest" })), SLEEP);
  ok("a tool needs its scope");

  const credentials = { clientId: "client", clientSecret: "secret", expectedIssuer: issuer };
  await call(peer, withJwts, { authProvider: new peer.sdk.ClientCredentialsProvider(credentials) });
  ok("the client finds the issuer from the challenge and the metadata");
}
process.exit(0);
