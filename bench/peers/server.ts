/** A peer's sandbox behind the thinnest server that the official SDK allows: `node server.ts quickjs|v8 UPSTREAM_URL`. */
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, Server } from '@modelcontextprotocol/server';

type Execute = (code: string) => Promise<{ result: unknown; error?: unknown }>;

const [kind, upstreamUrl] = process.argv.slice(2);
const client = new Client({ name: 'peer', version: '1' });
await client.connect(new StreamableHTTPClientTransport(new URL(upstreamUrl!)));

async function call(name: string, args: unknown): Promise<unknown> {
  const { content } = await client.callTool({ name, arguments: args as Record<string, unknown> });
  return JSON.parse((content[0] as { text: string }).text);
}

async function quickJs(): Promise<Execute> {
  const [{ makeQuickJsExecutor }, Effect] = await Promise.all([
    import('@executor-js/runtime-quickjs'),
    import('effect/Effect'),
  ]);
  const executor = makeQuickJsExecutor({ timeoutMs: 30_000 });
  const invoke = ({ path, args }: { path: string; args: unknown }): unknown =>
    Effect.promise(() => call(path.slice('up.'.length), args));
  return (code) => Effect.runPromise(executor.execute(code, { invoke }));
}

async function v8(): Promise<Execute> {
  const driver = (await import('@tanstack/ai-isolate-node')).createNodeIsolateDriver();
  const binding = (name: string): object => ({
    name,
    description: '',
    inputSchema: {},
    execute: (args: unknown) => call(name, args),
  });
  const bindings = { add: binding('add'), rows: binding('rows') };
  return async (code) => {
    const context = await driver.createContext({ bindings });
    try {
      const { value, error } = await context.execute(`const tools = { up: { add, rows } }; ${code}`);
      return { result: value, error };
    } finally {
      await context.dispose();
    }
  };
}

const execute = await (kind === 'v8' ? v8() : quickJs());

const handle = toNodeHandler(
  createMcpHandler(() => {
    const server = new Server({ name: 'peer', version: '1' }, { capabilities: { tools: {} } });
    server.setRequestHandler('tools/call', async ({ params }) => ({
      content: [{ type: 'text', text: JSON.stringify(await execute(params.arguments!.code as string)) }],
    }));
    return server;
  }),
);

const server = createServer(
  (request, response) => void text(request).then((body) => handle(request, response, JSON.parse(body))),
);
server.listen(0, '127.0.0.1', () => {
  console.error(
    JSON.stringify({ msg: 'listening', url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` }),
  );
});
