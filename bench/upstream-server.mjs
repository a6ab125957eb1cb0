/** The least that answers as an MCP server, on every transport, so that the client is what a benchmark loads. */
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';

const EVENT_STREAM = { 'content-type': 'text/event-stream' };
const capabilities = { tools: {} };
const RESULTS = {
  initialize: () => ({ protocolVersion: '2025-11-25', capabilities, serverInfo: { name: 'bare', version: '1' } }),
  'tools/list': () => ({ tools: [{ name: 'text', inputSchema: { type: 'object' } }] }),
  'tools/call': (params) => ({ content: [{ type: 'text', text: 'x'.repeat(params.arguments.bytes) }] }),
};
const MODERN = { resultType: 'complete', ttlMs: 0, cacheScope: 'public' };
const DISCOVERED = { supportedVersions: ['2026-07-28'], capabilities };

function reply(json, modern) {
  const { id, method, params } = JSON.parse(json);
  if (id === undefined) return undefined;
  const result = RESULTS[method]?.(params) ?? DISCOVERED;
  return JSON.stringify({
    jsonrpc: '2.0',
    id,
    result: modern ? { ...result, ...MODERN } : result === DISCOVERED ? {} : result,
  });
}

let stream;
function answer(path, body, response) {
  if (path === '/sse')
    return (stream = response.writeHead(200, EVENT_STREAM)).write('event: endpoint\ndata: /post\n\n');
  const json = body && reply(body, path === '/2026');
  if (json && path === '/2026') return response.writeHead(200, { 'content-type': 'application/json' }).end(json);
  if (json && path === '/2025') return response.writeHead(200, EVENT_STREAM).end(`event: message\ndata: ${json}\n\n`);
  if (json) stream.write(`event: message\ndata: ${json}\n\n`);
  response.writeHead(body ? 202 : 405).end();
}

if (process.argv[2] === 'http') {
  const server = createServer((request, response) => {
    let body = '';
    request.on('data', (chunk) => (body += chunk)).on('end', () => answer(request.url, body, response));
  });
  server.listen(0, '127.0.0.1', () => process.send(server.address().port));
  process.on('disconnect', () => process.exit());
} else {
  createInterface(process.stdin).on('line', (line) =>
    process.stdout.write(`${reply(line, false) ?? ''}\n`.trimStart()),
  );
}
