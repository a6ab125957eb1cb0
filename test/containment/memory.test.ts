import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { after, before, describe, it } from 'node:test';
import { eventually } from '../support/eventually.ts';
import { withKeys } from '../support/keys.ts';
import { post, rpc, serve } from '../support/serve.ts';
import { startUpstream } from '../support/upstreams.ts';
import { total } from '../telemetry/exposition.ts';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const { flags, as } = withKeys('greedy', 'modest');
const unfinished = [];
let upstream;

/** `slow` sends 2.7 MB of its reply, and the rest when the test says so. */
function intercept(_request, response, message) {
  if (message?.params?.name !== 'slow') return false;
  response.writeHead(200, { 'content-type': 'application/json' });
  response.write(
    `{"jsonrpc":"2.0","id":${message.id},"result":{"content":[{"type":"text","text":"${'x'.repeat(2.7e6)}`,
  );
  unfinished.push(() => response.end('"}]}}'));
  return true;
}

before(async () => {
  const filler = times(500, (n) => [`tool_${n}`, { description: 'words '.repeat(100) }]);
  const tools = { ...Object.fromEntries(filler), slow() {}, text: ({ bytes }) => 'x'.repeat(bytes) };
  upstream = await startUpstream(tools, { protocol: '2025', intercept });
});
after(() => upstream.stop());

async function start(t, ...more) {
  const server = await serve(['--mcp-server', upstream.flag('up'), ...flags, ...more]);
  t.after(() => server.child.kill('SIGKILL'));
  await server.connected();
  const saturation = async () => total(await server.metrics(), 'codemode_pool_saturation');
  return { ...server, saturation, idle: () => eventually(async () => assert.equal(await saturation(), 0), 60_000) };
}

/** A client that sends a request, or only its start, and reads nothing until it is told to. */
function deafClient(t, server, path, message, length?) {
  const body = JSON.stringify(message);
  const socket = connect(Number(new URL(server.url).port), '127.0.0.1')
    .on('error', () => {})
    .pause();
  const head = [
    `POST ${path} HTTP/1.1`,
    'host: localhost',
    'connection: close',
    `authorization: Bearer ${as.greedy.token}`,
  ];
  head.push(
    'content-type: application/json',
    'accept: application/json, text/event-stream',
    `content-length: ${body.length}`,
  );
  socket.write(`${head.join('\r\n')}\r\n\r\n${body.slice(0, length)}`);
  t.after(() => socket.destroy());
  return socket;
}

const request = (id, method, params?) => ({ jsonrpc: '2.0', id, method, params });
const fetchText = (server, bytes, who) => server.execute(`(await tools.up.text({ bytes: ${bytes} })).length`, who);

describe('every byte held is charged to a caller', { concurrency: true }, () => {
  it('answers that are never read fill its share, then meet busy, and leave room for another caller', async (t) => {
    const server = await start(t, '--transit-memory-mb', '32');
    const batch = times(100, (id) => request(id, 'tools/list'));
    const sockets = times(4, () => deafClient(t, server, '/api/v1/mcp/up', batch));
    await eventually(async () => assert.ok((await server.saturation()) > 0.9));
    // This waits its turn behind the batches. To read them sooner would make room for answers that are yet to come.
    await (await post(`${server.url}/api/v1/mcp/up`, 'tools/list', {}, as.greedy)).text();
    await eventually(async () => {
      const metrics = await server.metrics();
      assert.match(metrics, /workers\{state="busy"\} 0/);
      assert.ok(total(metrics, 'codemode_pool_saturation') > 0.9);
    });
    assert.equal((await fetchText(server, 1e5, as.modest)).result, 1e5);
    const received = (await Promise.all(sockets.map((socket) => text(socket)))).join('');
    assert.ok(received.length < 40e6, `${received.length} bytes were held`);
    assert.match(received, /"code":"busy"/);
    await server.idle();
  });

  it("replies that are slow to end count against their caller, and do not cost another's reply its room", async (t) => {
    const server = await start(t, '--memory-limit-mb', '64', '--timeout', '2m');
    const greedy = server.execute(
      'const all = await Promise.allSettled(Array.from({ length: 50 }, () => tools.up.slow({}).then(() => "ok"))); [...new Set(all.map((each) => each.value ?? each.reason.code))]',
      as.greedy,
    );
    await eventually(async () => assert.ok(unfinished.length === 50 && (await server.saturation()) > 0.9));
    assert.equal((await fetchText(server, 1e5, as.modest)).result, 1e5);
    assert.equal((await fetchText(server, 4e6, as.modest)).result, 4e6);
    for (const finish of unfinished) finish();
    const { tool_calls } = await greedy;
    assert.ok(
      tool_calls.some(({ status }) => status === 'unknown'),
      JSON.stringify(tool_calls),
    );
    await server.idle();
  });
});

describe('a client that stalls', { concurrency: true }, () => {
  it('is dropped if it stops reading, and its answer is freed', async (t) => {
    const server = await start(t);
    deafClient(t, server, '/api/v1/mcp/up', request(1, 'tools/call', { name: 'text', arguments: { bytes: 25e6 } }));
    await eventually(() =>
      assert.ok(server.logs.some(({ event, outcome }) => event === 'call' && outcome === 'success')),
    );
    assert.ok((await server.saturation()) > 0.2);
    await server.idle();
  });

  it('does not hold up a drain with half a request, or with a subscription', async (t) => {
    const server = await start(t);
    deafClient(t, server, '/mcp', request(1, 'tools/call', { name: 'run_js', arguments: { code: '1' } }), 20);
    const _meta = {
      'io.modelcontextprotocol/protocolVersion': '2026-07-28',
      'io.modelcontextprotocol/clientCapabilities': {},
    };
    const headers = { 'mcp-protocol-version': '2026-07-28', 'mcp-method': 'subscriptions/listen' };
    const listen = { _meta, notifications: { toolsListChanged: true } };
    assert.equal(
      (await post(`${server.url}/mcp`, 'subscriptions/listen', listen, { ...as.greedy, headers })).status,
      200,
    );
    await eventually(async () => assert.ok((await server.saturation()) > 0));
    server.child.kill('SIGTERM');
    assert.deepEqual(await once(server.child, 'exit', { signal: AbortSignal.timeout(60_000) }), [0, null]);
  });

  it('is not one that only waits for its script', async (t) => {
    const server = await start(t);
    const call = { name: 'run_js', arguments: { code: 'await new Promise((ok) => setTimeout(ok, 13_000, 5))' } };
    const options = { ...as.modest, headers: { accept: 'application/json' } };
    assert.match((await rpc(`${server.url}/mcp`, 'tools/call', call, options)).content[0].text, /"result":5/);
  });
});

it('a script as large as the default ceiling allows can wait on an idle server', async (t) => {
  const server = await start(t, '--memory-limit-mb', '512', '--timeout', '2m');
  const code = 'const big = new Uint8Array(390 * 2 ** 20); big[7] = 7; await tools.up.text({ bytes: 1 }); big[7]';
  assert.equal((await server.execute(code, as.modest)).result, 7);
});
