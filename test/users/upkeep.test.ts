/** What is held for the users of an upstream, and for how long. */
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { pino } from 'pino';
import { Catalog } from '#runtime/catalog/catalog';
import { ToolIndex } from '#runtime/catalog/search/tool-index';
import { Inventory } from '#runtime/config/inventory';
import { UserTools } from '#runtime/config/user-tools';
import { serversNamedIn } from '#runtime/mcp/servers-named';
import { UserTable } from '#runtime/upstream/user-table';
import { eventually } from '../support/eventually.ts';
import { createUpstreams, heldTool, serverFor } from '../upstream/harness.ts';
import { toolsOf, userServer } from './fixtures.ts';

const named = (subject, claims = {}) => ({ subject, groups: [], claims });
const fromCaller = { 'x-user': 'subject' };

test('equal lists are one array, and equal tools in different lists are one object', async (t) => {
  const notes = await userServer(t, (headers) => headers['x-user'], { tools: (user) => toolsOf(user[0]) });
  const { apply, upstreams } = createUpstreams(t);
  apply({ up: { endpoint: { transport: 'http', url: notes.url }, fromCaller } });
  const [a1, a2, b] = await Promise.all(['a1', 'a2', 'b'].map((name) => upstreams.asSeenBy('up', named(name))));
  assert.equal(a1.tools, a2.tools);
  assert.notDeepEqual(a1.tools, b.tools);
  assert.equal(a1.tools[0], b.tools[0]);

  const offered = new UserTools();
  assert.equal(offered.update('a1', a1), offered.update('a2', a2));
});

for (const protocol of ['2025-sessions', 'sse'] as const) {
  test(`over ${protocol}, an idle user's session is ended, and one who is calling keeps theirs`, async (t) => {
    const slow = heldTool();
    const server = await serverFor(t, { slow }, { protocol });
    const dropped = [];
    const onUserChange = (name, principal) => upstreams.ofUser(name, principal) ?? dropped.push(principal);
    const { apply, upstreams, request, status } = createUpstreams(t, { onUserChange });
    apply({ up: { endpoint: server.endpoint, fromCaller } });
    await upstreams.prepare('up', named('idle'));
    const { reply } = upstreams.call(request('slow'), named('calling'));
    await eventually(() => assert.deepEqual([server.calls.length, server.sessions.size, status().users], [1, 2, 2]));

    // An edit has the users looked over at once.
    apply({ up: { endpoint: server.endpoint, fromCaller, description: 'edited' } });
    const { now } = Date;
    t.mock.method(Date, 'now', () => now() + 11 * 60_000);
    await eventually(() => assert.deepEqual([dropped, server.sessions.size], [['idle'], 1]));
    slow.letGo();
    assert.equal((await reply).failure, undefined);
    assert.ok(server.requests.every(({ headers }) => ['idle', 'calling'].includes(headers['x-user'])));
  });
}

test('those idle longest make room for users and for lists, and a subject with many tokens displaces only its own', () => {
  const dropped = [];
  const table = new UserTable((principal) => dropped.push(principal), { users: 4, perSubject: 2, listBytes: 250 });
  const listOf = (name) => [{ name, description: 'x'.repeat(80) }];
  let usedAt = 0;
  const add = (principal, tools = [], isIdle = true) =>
    table.add(principal, { subject: principal[0], usedAt: usedAt++, isIdle, upstream: { tools }, retire() {} } as any);
  const [common, own, latest] = ['common', 'own', 'latest'].map(listOf);
  add('a', own, false);
  add('b', common);
  for (const principal of ['c1', 'c2', 'c3']) add(principal, common);
  assert.deepEqual(dropped.splice(0), ['c1']);
  add('d', latest);
  assert.deepEqual(dropped.splice(0), ['b']);
  table.makeRoomFor(latest);
  assert.deepEqual(dropped.splice(0), ['c2', 'c3']);
  assert.deepEqual(
    ['e1', 'e2', 'e3'].map((principal) => add(principal, [], false)),
    [true, true, false],
  );
});

test('it is down when its users cannot reach it, and not when it turns one of them away', async (t) => {
  const intercept = (request, response) => request.headers['x-user'] === 'banned' && !!response.writeHead(403).end();
  const server = await serverFor(t, { ping: () => 'pong' }, { intercept });
  const { apply, upstreams, request, status } = createUpstreams(t);
  apply({ up: { endpoint: server.endpoint, fromCaller } });
  assert.match((await upstreams.asSeenBy('up', named('banned'))).status.last_error, /HTTP 403/);
  assert.equal(status().state, 'connected');

  const ping = async () => (await upstreams.call(request('ping'), named('ada')).reply).failure?.code;
  await ping();
  await server.stop();
  assert.equal(await ping(), 'upstream_unavailable');
  await eventually(() => assert.equal(status().state, 'unavailable'));
  await server.start();
  await eventually(async () => assert.deepEqual([await ping(), status().state], [undefined, 'connected']));
});

test('what the upstream said to one user is not shown to another who has not been listed yet', async (t) => {
  const intercept = (_request, response) => !!response.writeHead(500).end('the payroll folder of ada is locked');
  const server = await serverFor(t, {}, { intercept });
  const { apply, upstreams, status } = createUpstreams(t);
  const inventory = new Inventory(upstreams, { log: pino({ level: 'silent' }) } as any);
  apply({ up: { endpoint: server.endpoint, fromCaller } });
  await upstreams.prepare('up', named('ada'));
  assert.match(status().last_error, /payroll/);
  inventory.upstreamChanged('up');
  assert.doesNotMatch(JSON.stringify(inventory.catalog.entries()), /payroll/);
});

test("users with the same tools share a view, which another's coming leaves alone and their own going ends", () => {
  const catalog = new Catalog();
  const index = new ToolIndex(catalog);
  const all = { key: 'all', server: () => true, tool: () => true };
  const viewOf = (name) => catalog.view(all, undefined, named(name));
  const entry = (id, user) => {
    const tools = toolsOf(user);
    return { id, alias: 'up', tools, digests: new Map(tools.map((tool) => [tool.name, JSON.stringify(tool)])) };
  };
  catalog.set({ alias: 'up', tools: [], forwardedIdentity: { sources: [], byToken: false } });
  const adas = entry(1, 'ada');
  for (const name of ['ada', 'twin']) catalog.setForUser('up', name, adas);
  const view = viewOf('ada');
  assert.equal(viewOf('twin'), view);
  catalog.setForUser('up', 'bob', entry(2, 'bob'));
  assert.equal(viewOf('ada'), view);
  const found = (name, query) => index.search(viewOf(name), query, 10).total;
  assert.deepEqual([found('ada', 'telescopes'), found('bob', 'telescopes'), found('bob', 'whoami')], [1, 0, 1]);

  for (const name of ['ada', 'twin']) catalog.setForUser('up', name, undefined);
  assert.deepEqual([found('bob', 'whoami'), found('ada', 'whoami'), catalog.users.has(adas)], [1, 0, false]);
  assert.equal(viewOf('ada'), catalog.view(all));
});

test('only the servers that a script names are listed for it, unless it may reach others', () => {
  assert.deepEqual(serversNamedIn('await tools.a.x(); tools["b-c"].y(); tools.a.z(); mytools.d'), ['a', 'b-c']);
  assert.deepEqual(serversNamedIn('return 1'), []);
  for (const code of ['tools[name].x()', 'const { a } = tools', 'mcp.listTools()', 'tools\n  .a.x()']) {
    assert.equal(serversNamedIn(code), undefined);
  }
});
