import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { after, before, describe, test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { AuditLog } from '#cli/check/audit-log';
import { runReplay } from '#cli/check/replay';
import { eventually } from '../support/eventually.ts';
import { folderWith } from '../support/folder.ts';
import { needs } from '../support/needs.ts';
import { policy, rego, upstream, yamlOf } from '../support/resources.ts';
import { rpc, serve } from '../support/serve.ts';
import { suiteScope } from '../support/suite-scope.ts';
import { startUpstream } from '../support/upstreams.ts';
import { rendered } from './gate.ts';

const RULES = [{ match: ['get'], readOnly: true, labels: ['web'] }];
const all = policy('all', { allow: ['*'] });

/** The rows and sentences of a replay, with single spaces. */
async function replay(log, policies, { name = 'audit.log', strict = false } = {}) {
  const { config, statuses } = await rendered([upstream('shop', { tools: RULES }), ...policies]);
  assert.deepEqual(
    statuses.filter(({ accepted }) => !accepted),
    [],
  );
  const { passed, lines } = await runReplay(
    config.snapshot,
    undefined,
    `${folderWith({ [name]: log })}/${name}`,
    strict,
  );
  const plain = lines.map((line) => line.trim().replace(/ +/g, ' '));
  return { passed, rows: plain.filter((line) => /^\d/.test(line)), text: plain.join('\n') };
}

describe("a replay of a real server's log", needs('opa'), () => {
  const suite = suiteScope(after);
  const RECORDED = [
    policy('all', { allow: ['*'], deny: ['drop'], mask: [{ tools: ['*'], detect: ['email'] }] }),
    policy('limit', { rego: rego('deny if input.arguments.amount > 100') }),
  ];
  let lines, log;

  before(async () => {
    const shop = await startUpstream({ get: () => 1, pay: () => 1, drop: () => 1 });
    suite.after(() => shop.stop());
    const folder = folderWith({ 'r.yaml': yamlOf(upstream('shop', { url: shop.url, tools: RULES }), ...RECORDED) });
    const server = await serve(['-f', folder, '--audit-detail', 'arguments,claims']);
    suite.after(() => server.stop());
    await server.connected();
    await server.execute(`
      await tools.shop.pay({amount: 5, note: "x ".repeat(20_000)});
      await tools.shop.get({});
      await tools.shop.pay({amount: 500}).catch(() => {});
      await tools.shop.drop({}).catch(() => {});`);
    await rpc(`${server.url}/api/v1/mcp/shop`, 'tools/call', {
      name: 'pay',
      arguments: { amount: 50, to: 'a@example.com' },
    });
    await eventually(() => assert.equal(server.logs.at(-1).event, 'call'));
    lines = server.logs.map((line) => JSON.stringify(line));
    log = lines.join('\n');
  });

  test('the same files change nothing, however the log was saved', async () => {
    const saved: any[] = [
      [log],
      [`\ufeff${lines.join('\r\n')}\r\n`],
      [lines.map((line) => `[pod/a/codemode] 2027-01-02T10:00:00Z ${line}\n\n`).join('')],
      [execFileSync('sort', ['-s', '-t"', '-k8,8'], { input: log })],
      [gzipSync(log), 'audit.log.gz'],
    ];
    for (const [content, name] of saved) {
      const { passed, text } = await replay(content, RECORDED, { name, strict: true });
      assert.deepEqual([passed, text], [true, 'Replayed 5 calls: 0 would change, and 0 cannot be judged.']);
    }
  });

  test('it shows what opens and what closes, by the arguments that were recorded', async () => {
    const { passed, rows } = await replay(log, [
      all,
      policy('small', { rego: rego('ask if input.arguments.amount < 10') }),
    ]);
    assert.deepEqual(rows, [
      '1 anonymous shop/drop hidden allow policy "all"',
      '1 anonymous shop/pay allow ask policy "small"',
      '1 anonymous shop/pay deny allow policy "all"',
    ]);
    assert.equal(passed, true);
    assert.equal((await replay(log, [all], { strict: true })).passed, false);
  });

  test('labels follow the caller from a script to the proxy', async () => {
    const { rows } = await replay(log, [
      ...RECORDED,
      policy('web', { rego: rego('deny if "web" in input.caller.labels') }),
    ]);
    assert.deepEqual(rows, ['1 anonymous shop/pay allow deny policy "web"']);
  });

  test('it does not guess at an argument that was masked, or at whether a hidden tool reads', async () => {
    const { rows } = await replay(log, [
      policy('all', { allow: ['is:read', 'pay'], rego: rego('deny if input.arguments.to') }),
    ]);
    assert.deepEqual(rows.slice(1), [
      '1 anonymous shop/drop whether the tool only reads is not known; add --connect',
      '1 anonymous shop/pay Rego reads an argument that the log has masked or redacted',
    ]);
  });
});

describe('a replay', needs('opa'), () => {
  let executions = 0;
  const line = (more = {}) =>
    JSON.stringify({
      time: '2027-01-04T10:00:00Z',
      msg: 'audit',
      event: 'call',
      execution_id: `e${executions++}`,
      caller: 'key:a',
      via: 'script',
      call: 1,
      server: 'shop',
      tool: 'pay',
      read_only: false,
      decision: 'allow',
      outcome: 'success',
      ...more,
    });

  test('says what a log without details lacks', async () => {
    const cases: any[] = [
      [{ rego: rego('deny if input.arguments.x') }, {}, /only --audit-detail arguments/],
      [
        { rego: rego('deny if input.caller.claims.x') },
        { caller: 'user:ann' },
        /claims, which only --audit-detail claims/,
      ],
      [{ subjects: ['group:x'], deny: ['*'] }, { caller: 'user:ann' }, /groups, which only --audit-detail claims/],
      [{ rego: rego('deny if input.annotations.destructiveHint') }, {}, /annotations; add --connect/],
      [{ rego: rego('deny if input.execution.calls.hr') }, { call: 3 }, /the log lacks some/],
    ];
    await Promise.all(
      cases.map(async ([spec, more, cause]) =>
        assert.match((await replay(line(more), [all, policy('p', spec)])).rows[0], cause),
      ),
    );
  });

  test('keeps every digit of an argument', async () => {
    const log = line({ arguments: { id: 0 } }).replace('"id":0', '"id":9007199254740993');
    const { rows } = await replay(log, [
      all,
      policy('p', { rego: rego('deny if input.arguments.id == 9007199254740993') }),
    ]);
    assert.deepEqual(rows, ['1 key:a shop/pay allow deny policy "p"']);
  });

  test('a quota has room again after its window, and a label ends when it is cleared', async () => {
    const at = (minute, more?) => line({ time: `2027-01-04T10:${minute}:00Z`, ...more });
    const quota = policy('q', { quotas: [{ tools: ['pay'], max: 2, per: '10m' }] });
    assert.deepEqual(
      (await replay([10, 11, 12, 19, 20, 20].map((minute) => at(minute)).join('\n'), [all, quota])).rows,
      ['3 key:a shop/pay allow quota policy "q"'],
    );

    const cleared = JSON.stringify({
      msg: 'audit',
      event: 'labels',
      action: 'cleared',
      caller: 'key:a',
      labels: ['web'],
    });
    const log = [at(10, { tool: 'get' }), at(11), cleared, at(12)].join('\n');
    const { rows } = await replay(log, [all, policy('web', { rego: rego('deny if "web" in input.caller.labels') })]);
    assert.deepEqual(rows, ['1 key:a shop/pay allow deny policy "web"']);
  });

  test('calls that raced for a quota keep their places, though the refused ones ended first', async () => {
    const quota = (max) => policy('q', { quotas: [{ tools: ['pay'], max, per: '10m' }] });
    const refused = { time: '2027-01-04T10:00:01Z', ran: 'no', outcome: 'quota_exceeded' };
    const rowsUnder = async (max, duration_ms) => {
      const sent = { time: '2027-01-04T10:00:05Z', duration_ms };
      return (await replay([refused, refused, sent, sent, sent].map(line).join('\n'), [all, quota(max)])).rows;
    };
    assert.deepEqual(await rowsUnder(3, 4500), []);
    assert.deepEqual(await rowsUnder(4, 4500), ['1 key:a shop/pay quota allow policy "all"']);
    assert.deepEqual(await rowsUnder(2, 4500), ['1 key:a shop/pay allow quota policy "q"']);
    assert.deepEqual(await rowsUnder(3, 100), [
      '2 key:a shop/pay allow quota policy "q"',
      '2 key:a shop/pay quota allow policy "all"',
    ]);
  });

  test('counts damaged lines, keeps a name from steering the terminal, and fails on a log with no calls', async () => {
    const { text } = await replay(
      [line({ tool: 'a\u001b[2J' }), line().slice(0, -9), line({ time: 'never' })].join('\n'),
      [],
    );
    assert.match(text, /shop\/a\\u001b\[2J allow deny no grant\nnote: 2 audit lines could not be read/);
    assert.equal((await replay('{"msg":"listening"}\n', [all])).passed, false);
  });

  test('takes the calls of each execution in the order in which they were made, wherever the chunks end', async () => {
    let seed = 7;
    const random = (below) => (seed = (seed * 48_271) % 2_147_483_647) % below;
    const calls = ['a', 'b', 'c'].flatMap((id) =>
      Array.from({ length: 20 }, (_, n) => line({ execution_id: id, call: n + 1 })),
    );
    const text = calls
      .map((call) => [random(1000), call] as const)
      .sort(([a], [b]) => a - b)
      .map(([, call]) => call)
      .join('\n');
    const seen = { a: [], b: [], c: [] };
    const log = new AuditLog({ onCall: ({ line }) => seen[line.execution_id].push(line.call), onLabelsCleared() {} });
    await log.read(
      (async function* () {
        for (let from = 0; from < text.length;) yield text.slice(from, (from += 1 + random(500)));
      })(),
    );
    for (const numbers of Object.values(seen))
      assert.deepEqual(
        numbers,
        Array.from({ length: 20 }, (_, n) => n + 1),
      );
  });
});
