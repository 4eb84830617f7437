// An authorization server over HTTPS that grants any client the token that it asks for.

import { constants, generateKeyPairSync, sign } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { text } from "node:stream/consumers";
import { listen } from "./servers.mjs";

const rsa = generateKeyPairSync("rsa", { modulusLength: 2048 });
const pss = { padding: constants.RSA_PKCS1_PSS_PADDING, saltLength: 32 };
const raw = { dsaEncoding: "ieee-p1363" };
/** For each algorithm: a key pair, a digest and the options for signing. */
const signers = {
  RS256: [rsa, "sha256"],
  PS256: [rsa, "sha256", pss],
  ES256: [generateKeyPairSync("ec", { namedCurve: "P-256" }), "sha256", raw],
  ES384: [generateKeyPairSync("ec", { namedCurve: "P-384" }), "sha384", raw],
  EdDSA: [generateKeyPairSync("ed25519"), null],
};
export const ALGORITHMS = Object.keys(signers);

const server = createServer(
  { cert: readFileSync(process.env.TLS_CERT), key: readFileSync(process.env.TLS_KEY) },
  async (request, response) => {
    const page = pages[request.url]?.(new URLSearchParams(await text(request)));
    response.writeHead(page ? 200 : 404, { "content-type": "application/json" });
    response.end(JSON.stringify(page ?? {}));
  },
);
export const issuer = `https://127.0.0.1:${await listen(server)}`;

const pages = {
  "/.well-known/oauth-authorization-server": () => ({
    issuer,
    authorization_endpoint: `${issuer}/authorize`,
    token_endpoint: `${issuer}/token`,
    jwks_uri: `${issuer}/keys`,
    response_types_supported: ["code"],
    grant_types_supported: ["client_credentials"],
  }),
  "/keys": () => ({
    keys: ALGORITHMS.map((kid) => ({ ...signers[kid][0].publicKey.export({ format: "jwk" }), kid })),
  }),
  "/token": (form) => ({
    access_token: mint({ aud: form.get("resource"), scope: form.get("scope") ?? "" }),
    token_type: "Bearer",
    expires_in: 600,
  }),
};

/** A JWT that is good for ten minutes, unless `claims` say otherwise. */
export function mint(claims, alg = "RS256") {
  const exp = Math.floor(Date.now() / 1000) + 600;
  const parts = [{ alg, kid: alg }, { iss: issuer, sub: "alice", exp, ...claims }];
  const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
  if (alg === "none") return `${signed}.`;
  const [{ privateKey }, digest, options] = signers[alg];
  const signature = sign(digest, Buffer.from(signed), { key: privateKey, ...options });
  return `${signed}.${signature.toString("base64url")}`;
}
