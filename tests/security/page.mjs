// Runs in the browser: calls the endpoint that the page's query names, and reports what it saw.

const endpoint = new URLSearchParams(globalThis.location.search).get("endpoint");
const clientInfo = { name: "page", version: "1.0.0" };
const authorization = "Bearer secret";

function post(method, params, headers) {
  return fetch(endpoint, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }),
  });
}

/** The steps of progress and then the result's text, or only the first `most` of these. */
async function read(response, most = Infinity) {
  const seen = [];
  let rest = "";
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    const lines = (rest + text).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((line) => /^data: ?\{/.test(line))) {
      const { params, result } = JSON.parse(line.slice("data:".length));
      if (seen.push(params?.progress ?? result.content[0].text) === most) return seen;
    }
  }
  return seen;
}

function streamStateless(options, headers) {
  const _meta = {
    progressToken: 1,
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  const mirrored = {
    "mcp-protocol-version": "2026-07-28",
    "mcp-method": "tools/call",
    "mcp-name": "stream",
    "mcp-param-region": "any",
  };
  return post("tools/call", { name: "stream", arguments: options, _meta }, { ...mirrored, ...headers });
}

const attempts = {
  stateless: async () => read(await streamStateless({ count: 3 }, { authorization })),
  // The call is far from over when its first step is read.
  live: async () => read(await streamStateless({ count: 2, delay_ms: 3_600_000 }, { authorization }), 1),
  async session() {
    const hello = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo };
    const started = await post("initialize", hello, { authorization });
    const headers = { authorization, "mcp-session-id": started.headers.get("mcp-session-id") };
    const call = { name: "stream", arguments: { count: 3 }, _meta: { progressToken: 1 } };
    const seen = await read(await post("tools/call", call, headers));
    return [...seen, (await fetch(endpoint, { method: "DELETE", headers })).ok];
  },
  async challenge() {
    const response = await streamStateless({ count: 1 });
    return [response.status, response.headers.get("www-authenticate")];
  },
  // This needs no permission, so it shows that the others do not fail for want of a connection.
  reachable: async () => (await fetch(new URL("/health", endpoint), { mode: "no-cors" })).type,
};

const report = {};
for (const [name, attempt] of Object.entries(attempts)) {
  report[name] = await attempt().catch((error) => `${error}`);
}
await fetch("/report", { method: "POST", body: JSON.stringify(report) });
