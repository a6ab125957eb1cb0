import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { eventually } from '../support/eventually.ts';
import { folderWith } from '../support/folder.ts';
import { policy, resource, yamlOf } from '../support/resources.ts';
import { rpc, serve } from '../support/serve.ts';
import { startUpstream } from '../support/upstreams.ts';
import { ownSeries, total } from './exposition.ts';

async function start(t, flags) {
  const server = await serve(flags);
  t.after(() => server.stop());
  await server.connected();
  return server;
}

test('a script that invents 10,000 tool names adds no series', async (t) => {
  const server = await start(t, ['--max-tool-calls=10000', '--timeout=5m']);
  const before = ownSeries(await server.metrics());
  const { result, error } = await server.execute(`
    let refused = 0;
    for (let n = 0; n <= 10000; n++) {
      await mcp.callTool(n % 2 ? 'calc' : 'server' + n, 'tool' + n, {}).catch(() => refused++);
    }
    return refused`);
  assert.equal(result, 10_001, error?.message);
  await rpc(`${server.url}/api/v1/mcp/calc`, 'tools/call', { name: 'invented', arguments: {} }).catch(() => {});

  const text = await server.metrics();
  assert.equal(total(text, 'codemode_tool_calls_total', { outcome: 'unknown_tool' }), 10_001);
  assert.equal(total(text, 'codemode_tool_calls_total', { outcome: 'tool_call_limit' }), 1);
  assert.deepEqual(ownSeries(text), before);
});

test('metrics and probes answer while every worker is in an endless loop', async (t) => {
  const server = await start(t, ['--pool-size=2', '--timeout=5m']);
  const leaving = new AbortController();
  const loops = Promise.allSettled([1, 2, 3].map(() => server.execute('while (true) {}', { signal: leaving.signal })));
  try {
    await eventually(async () => {
      const text = await server.metrics();
      assert.equal(total(text, 'codemode_pool_workers', { state: 'busy' }), 2);
      assert.equal(total(text, 'codemode_executions_in_flight', { state: 'queued' }), 1);
      assert.equal(total(text, 'codemode_pool_saturation'), 1);
    });
    for (const path of ['/healthz', '/readyz', '/status'])
      assert.equal((await fetch(server.adminUrl + path)).status, 200);
    assert.equal(total(await server.metrics(), 'codemode_executions_total'), 0);
  } finally {
    leaving.abort();
    await loops;
  }
});

test('series follow the configuration: a renamed tool, a bad policy, a suspended upstream, a removed one', async (t) => {
  const upstream = await startUpstream({ old_name: () => 1 });
  t.after(() => upstream.stop());
  const wiki = (spec = {}) => resource('McpUpstream', 'wiki', { url: upstream.url, ...spec });
  const everything = policy('all', { allow: ['*'] });
  const file = join(folderWith({ 'all.yaml': yamlOf(wiki(), everything) }), 'all.yaml');
  const server = await start(t, [`--file=${file}`]);
  await server.execute('await tools.wiki.old_name({})');
  assert.match(await server.metrics(), /tool="old_name"/);

  upstream.setTools({ new_name: () => 1 });
  await eventually(async () => assert.doesNotMatch(await server.metrics(), /old_name/));

  writeFileSync(file, yamlOf(wiki({ suspend: true }), everything, policy('misspelt', { denny: ['x'] })));
  await eventually(async () => {
    const text = await server.metrics();
    const names = ['upstream_up', 'upstream_suspended', 'policies_invalid'];
    assert.deepEqual(
      names.map((name) => total(text, `codemode_${name}`)),
      [0, 1, 1],
    );
  });

  writeFileSync(file, yamlOf(everything));
  await eventually(async () => assert.doesNotMatch(await server.metrics(), /"wiki"/));
});

test('the pool shows as saturated when its only caller has used up its share', async (t) => {
  const server = await start(t, ['--pool-size=2', '--timeout=5m', `--api-keys=${folderWith({ agent: 'key' })}`]);
  const leaving = new AbortController();
  const options = { token: 'key', signal: leaving.signal };
  const loops = Promise.allSettled([1, 2, 3].map(() => server.execute('while (true) {}', options)));
  try {
    await eventually(async () => assert.equal(total(await server.metrics(), 'codemode_pool_saturation'), 1));
  } finally {
    leaving.abort();
    await loops;
  }
});
