import assert from 'node:assert/strict';
import { test } from 'node:test';
import { discover, EVERYTHING, tool } from './fixtures.ts';

const viewOf = (servers) => discover(servers).view as any;
const tools = (...names) => names.map((name) => tool(name));

test('a raw name always wins, whatever the order of tools that are spelled alike', () => {
  const names = ['list-rows', 'list.rows', 'list_rows'];
  for (const order of [names, names.toReversed()]) {
    const view = viewOf({ db: tools(...order) });
    for (const name of names) assert.equal(view.resolve('db', name, false).tool.name, name);
  }
});

test('an identifier stands for a server or tool only where it can mean one', () => {
  const view = viewOf({ 'team-wiki': tools('pages.find-one', '2fa', 'a-b', 'a.b'), 'x-y': [], 'x.y': [] });
  const found = view.resolve('team_wiki', 'pages_find_one', false);
  assert.deepEqual([found.server, found.tool.name], ['team-wiki', 'pages.find-one']);
  assert.equal(view.resolve('team_wiki', '_2fa', false).tool.name, '2fa');
  assert.match(view.resolve('team-wiki', 'a_b', false).failure.message, /several tools.*\["a-b"\].*\["a\.b"\]/);
  assert.equal(view.spell('x_y'), undefined);
  assert.equal(view.resolve('team-wiki', 'pages_find_one', true).failure.code, 'unknown_tool');
});

test('a wrong name is answered with the nearest right ones', () => {
  const view = viewOf({ calc: tools('multiply', 'add', 'calc_square_root'), shop: tools('list_orders') });
  const message = (server, name) => view.resolve(server, name, false).failure.message;
  assert.match(message('calc', 'ad'), /Nearest: tools\.calc\.add\(/);
  assert.match(message('calc', 'squareRoot'), /Nearest: tools\.calc\.calc_square_root\(/);
  assert.match(message('calc', 'list_orders'), /Another server has it: tools\.shop\.list_orders\(/);
  assert.match(message('shp', 'list_orders'), /Nearest: tools\.shop/);
  assert.ok(message('calc', 'x'.repeat(1e6)).length < 500);
});

test('a hidden tool or server is answered exactly as one that does not exist', () => {
  const visibility = { key: 'k', server: (name) => name !== 'hr', tool: (_, name) => name !== 'get_secret' };
  const hiding = discover({ vault: tools('get_secret', 'get_status'), hr: tools('pay') }).catalog.view(visibility);
  const lacking = viewOf({ vault: tools('get_status') });
  for (const [server, name] of [
    ['vault', 'get_secret'],
    ['vault', 'get_secre'],
    ['vault', 'pay'],
    ['hr', 'pay'],
  ]) {
    assert.deepEqual(hiding.resolve(server, name, false), lacking.resolve(server, name, false));
  }
  assert.deepEqual(hiding.servers(), lacking.servers());
});

test('a server that is down gives its cause for a tool that it has not listed', () => {
  const view = viewOf({ db: { tools: tools('listed'), unavailable: 'connection refused' } });
  assert.equal(view.resolve('db', 'listed', true).tool.name, 'listed');
  const { code, message } = view.resolve('db', 'other', true).failure;
  assert.equal(code, 'upstream_unavailable');
  assert.match(message, /connection refused/);
});

test('names that every object has are ordinary names', () => {
  const view = viewOf({ db: tools('__proto__') });
  assert.equal(view.resolve('db', '__proto__', false).tool.name, '__proto__');
  assert.equal(view.resolve('db', 'constructor', false).failure.code, 'unknown_tool');
  assert.equal(view.resolve('__proto__', 'db', false).failure.code, 'unknown_tool');
});

test('a view can be narrowed to some servers, and follows the catalogue', () => {
  const { catalog, view } = discover({ 'a-1': [], b: [] });
  const aliases = (servers?) =>
    catalog
      .view(EVERYTHING, servers)
      .servers()
      .map(({ alias }) => alias);
  assert.equal(catalog.view(EVERYTHING), view);
  assert.deepEqual(aliases(['a_1', 'missing']), ['a-1']);
  catalog.delete('a-1');
  assert.deepEqual([aliases(), aliases(['a_1'])], [['b'], []]);
});
