import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { Client as OldClient } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport as OldTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { serve } from '../support/serve.ts';
import { startUpstream } from '../support/upstreams.ts';

const INFO = { name: 'test', version: '1.0.0' };
const VALUES = [[1, 2], 'text', 0, null, { a: 1 }];

let upstream, codemode, proxy;
before(async () => {
  upstream = await startUpstream({
    give: {
      inputSchema: { type: 'object', properties: { region: { type: 'string', 'x-mcp-header': 'Region' } } },
      outputSchema: { type: ['array', 'string', 'number', 'null', 'object'] },
      handler: ({ value }) => ({ content: [], structuredContent: value }),
    },
  });
  codemode = await serve(['--mcp-server', upstream.flag('new')]);
  await codemode.connected();
  proxy = new URL(`${codemode.url}/api/v1/mcp/new`);
});
after(() => Promise.all([codemode.stop(), upstream.stop()]));

/** Listing first makes the client check each result against the schema that it was given. */
async function valuesThrough(client, transport) {
  await client.connect(transport);
  await client.listTools();
  const calls = VALUES.map((value) => client.callTool({ name: 'give', arguments: { value, region: 'Zürich' } }));
  const results = await Promise.all(calls).finally(() => client.close());
  assert.equal(upstream.calls.at(-1).headers['mcp-param-region'], '=?base64?WsO8cmljaA==?=');
  return results.map(({ structuredContent }) => structuredContent);
}

test('through the proxy, a 2026 client gets structured content of any type as it is', async () => {
  const client = new Client(INFO, { versionNegotiation: { mode: 'auto' } });
  assert.deepEqual(await valuesThrough(client, new StreamableHTTPClientTransport(proxy)), VALUES);
});

test('through the proxy, a 2025 client gets it inside an object, as the schema it was given says', async () => {
  assert.deepEqual(
    await valuesThrough(new OldClient(INFO), new OldTransport(proxy)),
    VALUES.map((result) => ({ result })),
  );
});
