/** Long arguments are written in slices, so much can happen while they are on their way. */
import assert from 'node:assert/strict';
import { once } from 'node:events';
import http from 'node:http';
import { test } from 'node:test';
import { createUpstreams, serverFor } from './harness.ts';

/** More than the buffers of a loopback connection hold. */
const LONG = { text: 'é'.repeat(8_000_000) };

/** A real server behind a gateway. `onLong` gets the first long request before its body is read, in place of the server. */
async function behindGateway(t, onLong) {
  const client = createUpstreams(t);
  const server = await serverFor(t, { length: ({ text }) => text.length }, { protocol: '2025' });
  let longRequests = 0;
  const gateway = http.createServer((request, response) => {
    const { method, headers } = request;
    if (Number(headers['content-length']) > 1_000_000 && ++longRequests === 1) return onLong(request, response);
    const onward = http.request(server.url, { method, headers }, (reply) =>
      reply.on('error', () => {}).pipe(response.writeHead(reply.statusCode, reply.headers)),
    );
    request.pipe(onward).on('error', () => response.destroy());
  });
  await once(gateway.listen(0, '127.0.0.1'), 'listening');
  t.after(() => gateway.close().closeAllConnections());
  const url = `http://127.0.0.1:${(gateway.address() as any).port}/mcp`;
  client.apply({ up: { endpoint: { transport: 'http', url } } });
  await client.connected();
  return { ...client, server, longRequests: () => longRequests };
}

test('a redirect that comes midway is followed with all of the arguments', async (t) => {
  const { text, server } = await behindGateway(t, (_, response) => response.writeHead(307, { location: '/new' }).end());
  assert.equal(await text('length', LONG), String(LONG.text.length));
  assert.equal(server.calls.length, 1);
});

test('a refusal that comes midway says that the tool did not run', async (t) => {
  const { call, longRequests } = await behindGateway(t, (_, response) => response.writeHead(413).end());
  assert.match((await call('length', LONG)).failure.message, /HTTP 413.*did not run/);
  assert.equal(longRequests(), 1);
});

test('a call whose connection is lost midway is not sent again', async (t) => {
  const { call, text, longRequests } = await behindGateway(t, (request) => request.socket.destroy());
  assert.match((await call('length', LONG)).failure.message, /may have run/);
  assert.equal(await text('length', { text: 'next' }), '4');
  assert.equal(longRequests(), 1);
});

test('a call that is cancelled midway closes its connection, and the rest is never sent', async (t) => {
  let onLong;
  const begun = new Promise<http.IncomingMessage>((resolve) => (onLong = resolve));
  const { upstreams, request, text } = await behindGateway(t, onLong);
  const call = upstreams.call(request('length', LONG));
  const incoming = await begun;
  call.cancel();
  assert.equal((await call.reply).ran, 'maybe');
  await assert.rejects(once(incoming.resume(), 'end'), { code: 'ECONNRESET' });
  assert.equal(await text('length', { text: 'next' }), '4');
});

test('half a surrogate pair at the end of a slice leaves the length of the body right', async (t) => {
  const { text } = await behindGateway(t, assert.fail);
  const padding = 'x'.repeat(64 * 1024 - '{"text":"'.length - 1);
  assert.equal(await text('length', `{"text":"${padding}\ud83d\u{1F600}"}`), String(padding.length + 3));
});
