// A server on the official TypeScript SDK: node server.mjs stateless|session PORT
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import process from 'node:process';
import { setTimeout } from 'node:timers/promises';

import { NodeStreamableHTTPServerTransport, toNodeHandler } from '@modelcontextprotocol/node';
import { McpServer, completable, createMcpHandler, inputRequired } from '@modelcontextprotocol/server';
import { z } from 'zod';

const [era, port] = process.argv.slice(2);
const text = (value) => ({ content: [{ type: 'text', text: String(value) }] });
let running = 0;

function build() {
  const capabilities = { logging: {}, resources: { subscribe: true } };
  const mcp = new McpServer({ name: 'typescript', version: '1.0.0' }, { capabilities });
  const tool = (name, fields, run) => mcp.registerTool(name, { inputSchema: z.object(fields) }, run);

  tool('echo', { text: z.string() }, (input) => text(input.text));
  tool('route', { region: z.string().meta({ 'x-mcp-header': 'Region' }) }, ({ region }) => text(region));
  tool('stream', { count: z.number() }, async ({ count }, { mcpReq }) => {
    for (let progress = 1; progress <= count; progress++) {
      const params = { progressToken: mcpReq._meta.progressToken, progress };
      await mcpReq.notify({ method: 'notifications/progress', params });
    }
    await mcpReq.log('info', 'streamed');
    return text('done');
  });
  tool('sleep', { ms: z.number() }, async ({ ms }, { mcpReq }) => {
    running++;
    await setTimeout(ms, null, { signal: mcpReq.signal }).finally(() => running--);
    return text('done');
  });
  tool('running', {}, () => text(running));
  tool('survey', {}, (_, { mcpReq }) => {
    const { user, model, roots } = mcpReq.inputResponses ?? {};
    if (user && model && roots) {
      return text(`${user.content.ok} ${model.content.text} ${roots.roots[0].uri}`);
    }
    const messages = [{ role: 'user', content: { type: 'text', text: 'Say hello' } }];
    const inputRequests = {
      user: inputRequired.elicit({ message: 'Go on?', requestedSchema: z.object({ ok: z.boolean() }) }),
      model: inputRequired.createMessage({ messages, maxTokens: 10 }),
      roots: inputRequired.listRoots(),
    };
    return inputRequired({ inputRequests });
  });
  tool('touch', { uri: z.string() }, async ({ uri }) => {
    await (era === 'stateless' ? stateless.notify.resourceUpdated(uri) : mcp.server.sendResourceUpdated({ uri }));
    return text('done');
  });

  mcp.registerResource('note', 'test://note', {}, (uri) => ({ contents: [{ uri: uri.href, text: 'a note' }] }));
  const name = completable(z.string(), (start) => [`${start}da`]);
  mcp.registerPrompt('greet', { argsSchema: z.object({ name }) }, (input) => ({
    messages: [{ role: 'user', content: { type: 'text', text: `Hello, ${input.name}` } }],
  }));
  if (era === 'session') {
    mcp.server.setRequestHandler('resources/subscribe', () => ({}));
    mcp.server.setRequestHandler('resources/unsubscribe', () => ({}));
  }
  return mcp;
}

const stateless = createMcpHandler(build, { legacy: 'reject' });
const sessions = new Map();

async function serveSession(request, response) {
  const id = request.headers['mcp-session-id'];
  let transport = sessions.get(id);
  if (id === undefined) {
    transport = new NodeStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (started) => sessions.set(started, transport),
      onsessionclosed: (ended) => sessions.delete(ended),
    });
    await build().connect(transport);
  }
  await (transport ? transport.handleRequest(request, response) : response.writeHead(404).end());
}

createServer(era === 'stateless' ? toNodeHandler(stateless) : serveSession).listen(Number(port), '127.0.0.1');
