import assert from 'node:assert/strict';
import { readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, it } from 'node:test';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { Client as OldClient } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport as OldStdio } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport as OldHttp } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { eventually } from '../support/eventually.ts';
import { folderWith } from '../support/folder.ts';
import { latch } from '../support/latch.ts';
import { CLI, serve } from '../support/serve.ts';
import { filesystemServer, startEverything, startUpstream } from '../support/upstreams.ts';

const INFO = { name: 'test', version: '1' };
const MODERN = { versionNegotiation: { mode: { pin: '2026-07-28' } } } as const;

const CLIENTS = {
  'SDK 1': {
    create: () => new OldClient(INFO),
    Http: OldHttp,
    Stdio: OldStdio,
    call: (c, params, options) => c.callTool(params, undefined, options),
  },
  'SDK 2 on 2025': {
    create: () => new Client(INFO),
    Http: StreamableHTTPClientTransport,
    Stdio: StdioClientTransport,
    call: (c, ...rest) => c.callTool(...rest),
  },
  'SDK 2 on 2026': {
    create: () => new Client(INFO, MODERN),
    Http: StreamableHTTPClientTransport,
    Stdio: StdioClientTransport,
    call: (c, ...rest) => c.callTool(...rest),
  },
};

const folder = realpathSync(folderWith());
const gate = latch();
let upstreams, fixture, server;

before(async () => {
  writeFileSync(join(folder, 'numbers.json'), '{"a": 19, "b": 23}');
  fixture = await startUpstream({
    hold: gate.handler,
    async steps(_, { progress }) {
      await progress(1, 2);
      return gate.handler('done');
    },
  });
  const [http, sse] = await Promise.all([startEverything('http'), startEverything('sse')]);
  upstreams = [http, sse, fixture];
  const flags = [
    filesystemServer(folder).flag('files'),
    http.flag('everything'),
    sse.flag('NAME'),
    fixture.flag('fixture'),
  ];
  server = await serve(['--stateless', ...flags.flatMap((flag) => ['--mcp-server', flag])]);
  await server.connected();
});
after(() => Promise.all([server, ...upstreams].map((each) => each.stop())));

for (const [name, { create, Http, Stdio, call }] of Object.entries<any>(CLIENTS)) {
  describe(name, () => {
    async function connect(t, transport) {
      const client = create();
      await client.connect(typeof transport === 'string' ? new Http(new URL(server.url + transport)) : transport);
      t.after(() => client.close());
      return client;
    }
    const json = ({ content }) => JSON.parse(content[0].text);

    it('runs one script that reads over stdio, passes the data on over HTTP and SSE, and writes back', async (t) => {
      const client = await connect(t, '/api/v1/mcp');
      assert.deepEqual(
        (await client.listTools()).tools.map((tool) => tool.name),
        ['list_servers', 'search_tools', 'execute_code'],
      );
      const out = join(folder, `${name}.txt`);
      const code = `
        const { content } = await tools.files.read_text_file({ path: ${JSON.stringify(join(folder, 'numbers.json'))} });
        const sum = await tools.everything.get_sum(JSON.parse(content));
        const echoed = await tools.NAME.echo({ message: sum });
        await tools.files.write_file({ path: ${JSON.stringify(out)}, content: echoed });
        return echoed`;
      const report = json(await call(client, { name: 'execute_code', arguments: { code } }));
      assert.equal(report.result, 'Echo: The sum of 19 and 23 is 42.');
      assert.equal(readFileSync(out, 'utf8'), report.result);
      assert.deepEqual(
        report.tool_calls.map(({ server, tool, status }) => `${server} ${tool} ${status}`),
        ['files read_text_file ok', 'everything get-sum ok', 'NAME echo ok', 'files write_file ok'],
      );
    });

    it('lists servers and searches tools', async (t) => {
      const client = await connect(t, '/api/v1/mcp');
      const servers = json(await call(client, { name: 'list_servers', arguments: {} }));
      const expected = {
        alias: 'fixture',
        name: 'fixture',
        description: '',
        tool_count: 2,
        code_mode_enabled: true,
        status: 'connected',
      };
      assert.deepEqual(
        servers.find(({ alias }) => alias === 'fixture'),
        expected,
      );
      assert.equal(servers.length, 4);
      const page = await call(client, { name: 'search_tools', arguments: { query: 'move a file', limit: 1 } });
      assert.match(page.content[0].text, /tools\.files\.move_file\(/);
    });

    it('prints a raw result with run_js', async (t) => {
      const client = await connect(t, '/mcp');
      assert.deepEqual(
        (await client.listTools()).tools.map((tool) => tool.name),
        ['run_js'],
      );
      const code = 'console.log(JSON.stringify(await mcp.callTool("NAME", "echo", { message: "hi" })))';
      const { output } = json(await call(client, { name: 'run_js', arguments: { code } }));
      assert.deepEqual(JSON.parse(output), { content: [{ type: 'text', text: 'Echo: hi' }], isError: false });
    });

    it('gets tools and progress through the proxy', async (t) => {
      const client = await connect(t, '/api/v1/mcp/fixture');
      assert.deepEqual(
        (await client.listTools()).tools.map((tool) => tool.name),
        ['hold', 'steps'],
      );
      const seen = [];
      const result = call(
        client,
        { name: 'steps', arguments: {} },
        { onprogress: ({ progress, total }) => seen.push([progress, total]) },
      );
      await eventually(() => assert.deepEqual([seen, gate.waiting], [[[1, 2]], 1]));
      gate.open();
      assert.equal((await result).content[0].text, 'done');
    });

    it("cancels its own call through the proxy, and not another client's with the same id", async (t) => {
      const [mine, theirs] = await Promise.all([connect(t, '/api/v1/mcp/fixture'), connect(t, '/api/v1/mcp/fixture')]);
      const cancel = new AbortController();
      const cancelled = call(mine, { name: 'hold', arguments: { who: 'mine' } }, { signal: cancel.signal });
      const kept = call(theirs, { name: 'hold', arguments: { who: 'theirs' } });
      await eventually(() => assert.equal(gate.waiting, 2));
      cancel.abort();
      await assert.rejects(cancelled);
      await eventually(() => assert.ok(fixture.calls.findLast((each) => each.arguments.who === 'mine').cancelled));
      gate.open();
      assert.deepEqual(json(await kept), { who: 'theirs' });
    });

    it('runs a script over --stdio', async (t) => {
      const client = await connect(
        t,
        new Stdio({ command: process.execPath, args: [CLI, 'serve', '--stdio'], stderr: 'ignore' }),
      );
      assert.match((await client.listTools()).tools.at(-1).description, /tools\.calc\.add/);
      const report = json(
        await call(client, { name: 'execute_code', arguments: { code: 'tools.calc.add({ a: 1, b: 2 })' } }),
      );
      assert.equal(report.result, 3);
    });
  });
}
