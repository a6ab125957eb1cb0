import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, beforeEach, describe, it } from 'node:test';
import { promisify } from 'node:util';
import { eventually } from '../support/eventually.ts';
import { folderWith } from '../support/folder.ts';
import { needs } from '../support/needs.ts';
import { policy, rego, resource, yamlOf } from '../support/resources.ts';
import { CLI, rpc, serve } from '../support/serve.ts';
import { total } from '../telemetry/exposition.ts';
import { resume as resumeOn, run as runOn, startShop, statuses, upTo } from './shop.ts';

const withOpa = needs('opa');
let shop, server, file;
const run = (code, limits?) => runOn(server, { code, limits });
const resume = (report, code?, limits?) => resumeOn(server, report, { code, limits });

const configOf = (terms) =>
  yamlOf(
    resource('McpUpstream', 'shop', { url: shop.url }),
    resource('McpUpstream', 'serial', { url: shop.url, parallelWrites: false }),
    policy('all', { allow: ['*'], ...terms }),
  );

async function setPolicy(terms = {}) {
  if (readFileSync(file, 'utf8') === configOf(terms)) return;
  const { revision } = await server.status();
  writeFileSync(file, configOf(terms));
  await eventually(async () => assert.notEqual((await server.status()).revision, revision));
}

before(async () => {
  shop = await startShop();
  file = join(folderWith({ 'all.yaml': configOf({}) }), 'all.yaml');
  server = await serve(['-f', file]);
  await server.connected();
});
beforeEach(() => shop.reset());
after(() => Promise.all([server.stop(), shop.stop()]));

describe('what is stored', () => {
  it('is nothing for a script that succeeds, or that fails having only read', async () => {
    const queries = async () => total(await server.metrics(), 'codemode_store_operation_duration_seconds_count');
    const earlier = await queries();
    const reports = [await run('await tools.shop.write({})'), await run('await tools.shop.look({}); throw 1')];
    for (const report of reports) assert.equal(report.resumable, undefined);
    assert.equal(await queries(), earlier);
    assert.equal((await run('await tools.shop.write({}); throw 1')).resumable, true);
    assert.ok((await queries()) > earlier);
  });

  it('is the reads of a script that stopped at its call limit', async () => {
    const code = 'let sum = 0; for (let n = 0; n < 5; n++) sum += (await tools.shop.look({n})).n; sum';
    const report = await resume(await run(code, { tool_calls: 3 }), undefined, { tool_calls: 3 });
    assert.deepEqual([report.result, shop.calls.length], [10, 5]);
  });

  it('is the calls of a script that caught its call limit, until it has made them all', async () => {
    const code = `const ends = await Promise.allSettled([0, 1, 2, 3, 4].map((name) => tools.shop.write({name})));
      ends.filter(({status}) => status === 'fulfilled').length`;
    const first = await run(code, { tool_calls: 2 });
    assert.deepEqual([first.error, first.result, first.resumable], [undefined, 2, true]);
    assert.match(first.notes[0], new RegExp(`caught tool_call_limit[^]*"resume": "${first.execution_id}"`));
    const second = await resume(first, undefined, { tool_calls: 2 });
    const third = await resume(second, undefined, { tool_calls: 2 });
    assert.deepEqual([second.result, third.result, third.resumable, third.notes], [4, 5, undefined, undefined]);
    assert.deepEqual(shop.names().sort(), upTo(5));
  });

  it('is charged while the script runs, and no longer', async () => {
    const held = async () => total(await server.metrics(), 'codemode_journal_bytes');
    const running = run('await tools.shop.page({bytes: 1e6}); await tools.shop.write({hangs: true}); throw 1');
    await eventually(() => assert.equal(shop.gate.waiting, 1));
    assert.ok((await held()) >= 1e6);
    shop.gate.open();
    await resume(await running);
    assert.equal(await held(), 0);
  });

  const PAGING = 'for (let n = 0; n < 10; n++) await tools.shop.page({bytes: 2e6, n});';

  it('is dropped past its bound, which costs the script nothing and is told when it fails', async () => {
    assert.equal((await run(`${PAGING} "read"`)).result, 'read');
    const report = await run(`await tools.shop.write({}); ${PAGING} throw 1`);
    assert.equal(report.resumable, false);
    assert.match(report.error.message, /cannot be resumed.*limit of 16 MB/);
    assert.equal((await resume(report)).error.code, 'not_resumable');
  });

  it('is bounded for a script that only sets timers, too', async () => {
    const code = `await tools.shop.write({}); const pause = () => new Promise((resolve) => setTimeout(resolve, 1e-100 / 3));
      for (let n = 0; n < 100; n++) await Promise.all(Array.from({length: 1000}, pause)); throw 1`;
    assert.equal((await run(code, { timeout_s: 120 })).resumable, false);
  });

  it('may be outgrown by a resumed run, which still goes on', async () => {
    const code = `await tools.shop.write({name: 0}); ${PAGING} await tools.shop.write({name: 1}); "done"`;
    const first = await run(code, { tool_calls: 1 });
    const second = await resume(first);
    assert.equal(second.result, 'done');
    assert.deepEqual(await resume(first), second);
    assert.deepEqual(shop.names(), [0, 1]);
  });

  it('has every large reply, whether the script then waited or threw', async () => {
    const reading = `await tools.shop.write({}); const sizes = [];
      for (const bytes of [1e6, 1e5, 2e6]) sizes.push((await tools.shop.page({bytes})).length);`;
    const second = await resume(await run(`${reading} throw 1`), `${reading} sizes`);
    assert.deepEqual(
      [second.result, statuses(second)],
      [
        [1e6, 1e5, 2e6],
        ['page replayed 3', 'write replayed 1'],
      ],
    );
  });

  it('is not resumable if a large reply was lost with a worker that had to be killed', async () => {
    const code = `await tools.shop.write({}); const text = await tools.shop.page({bytes: 2e6});
      text.indexOf(text.slice(1e6) + 'y')`;
    const { resumable, error } = await run(code, { timeout_s: 3 });
    assert.deepEqual([error.code, resumable], ['timeout', false]);
    assert.match(error.message, /lost with the worker/);
  });

  it('has large replies whole, and a reply that did not fit is given once there is memory for it', async () => {
    const code = `await tools.shop.write({});
      const kept = 'y'.repeat(13e6); (await tools.shop.page({bytes: 5e6})).length + kept.length`;
    const first = await run(code);
    assert.equal(first.error.code, 'too_large');
    const second = await resume(first, undefined, { memory_mb: 64 });
    assert.deepEqual([second.result, statuses(second)], [18e6, ['page replayed 1', 'write replayed 1']]);
  });
});

describe('a resumed script', () => {
  it('gets through 110 writes that it starts at once in three turns, in order where the server needs that', async () => {
    let report = await run('await Promise.all(Array.from({length: 110}, (_, name) => tools.serial.write({name}))); 1');
    for (const sent of [50, 100]) {
      assert.deepEqual(shop.names(), upTo(sent));
      report = await resume(report);
    }
    assert.deepEqual([report.result, shop.names()], [1, upTo(110)]);
  });

  it('gets the nth reply for the nth of equal calls, whatever the order of their keys', async () => {
    const first = await run('for (const n of [1, 2]) await tools.shop.write({a: 1, b: 2}); throw 1');
    const code = 'const ids = []; for (const n of [1, 2, 3]) ids.push((await tools.shop.write({b: 2, a: 1})).id); ids';
    assert.deepEqual((await resume(first, code)).result, [1, 2, 3]);
  });

  it('sends again what the tool refused, unless it has itself tried again with success', async () => {
    shop.closed.add('a').add('b');
    const code = `
      await tools.shop.write({name: 'a'}).catch(() => {});
      for (;;) {
        try { await tools.shop.write({name: 'b', key: crypto.randomUUID()}); break; }
        catch { await tools.shop.look({ms: 1 + Math.random()}); }
      }
      throw 1`;
    const running = run(code);
    await eventually(() => assert.ok(shop.calls.some(({ tool }) => tool === 'look')));
    shop.closed.clear();
    await resume(await running);
    assert.deepEqual(shop.names(), ['b', 'a']);
  });

  it('never sends a write again that may have run, unless it is idempotent', async () => {
    const code = `
      const writes = [tools.shop.write({name: 'once', hangs: true}), tools.shop.put({name: 'again', hangs: true})];
      (await Promise.allSettled(writes)).map(({reason}) => reason?.code ?? 'ok')`;
    const first = await run(code, { timeout_s: 1 });
    assert.deepEqual(statuses(first), ['put unknown 1', 'write unknown 1']);
    const resuming = resume(first);
    await eventually(() => assert.equal(shop.rows.length, 3));
    shop.gate.open();
    assert.deepEqual((await resuming).result, ['outcome_unknown', 'ok']);
    assert.deepEqual(shop.names().sort(), ['again', 'again', 'once']);
  });

  for (const key of ['1', 'crypto.randomUUID()']) {
    it(`is stopped when it tries a write with the key ${key} again, not knowing that it may have run`, async () => {
      const retrying = (caught) => `for (let tries = 0; tries < 3; tries++)
        try { await tools.shop.write({name: 'once', key: ${key}, hangs: true}); break; } catch (error) { ${caught} }`;
      const first = await run(retrying(''), { timeout_s: 1 });
      shop.gate.open();
      const second = await resume(first);
      assert.deepEqual([second.error?.code, shop.names()], ['outcome_unknown', ['once']]);
      const knowing = resume(second, retrying("if (error.code !== 'outcome_unknown') throw error"));
      await eventually(() => assert.equal(shop.rows.length, 2));
      shop.gate.open();
      assert.equal((await knowing).error, undefined);
    });
  }

  for (const mark of ['crypto.hash("md5", crypto.randomUUID())', 'tries']) {
    it(`does not send a refused write that it has got through with another ${mark}`, async () => {
      shop.closed.add('b');
      const running = run(`for (const name of 'abc') for (let tries = 0; ; tries++)
        try { await tools.shop.write({name, mark: ${mark}}); break; } catch { await tools.shop.look({ms: 100}); }
        throw 1`);
      await eventually(() => assert.ok(shop.calls.some(({ tool }) => tool === 'look')));
      shop.closed.clear();
      await resume(await running);
      assert.deepEqual(shop.names(), ['a', 'b', 'c']);
    });
  }

  it('is stopped, however often, where a refused write now succeeds and so changes the later ones', async () => {
    shop.closed.add('b');
    let report = await run(`const done = await tools.shop.write({name: 'b'}).then(() => 2, () => 1);
      for (const name of 'cd') await tools.shop.write({name, done});
      throw 1`);
    shop.closed.clear();
    for (let turn = 0; turn < 2; turn++) {
      report = await resume(report);
      assert.match(report.error.message, /"name":"c","done":1.*may be the same as.*"done":2.*had failed before it/);
    }
    assert.deepEqual(shop.names(), ['c', 'd', 'b']);
  });

  it('is given the reply of a write that was in flight when it stopped', async () => {
    const first = await run('tools.shop.write({ms: 500}); while ((await tools.shop.count({})).rows === 0); throw 1');
    assert.deepEqual((await resume(first, 'await tools.shop.write({ms: 500})')).result, { id: 1 });
  });

  it('sees a race end as it did, and does not sit through its pauses again', async () => {
    const code = `
      const sleep = (ms, value) => new Promise((resolve) => setTimeout(resolve, ms, value));
      await tools.shop.write({name: await Promise.race([tools.shop.look({ms: 300}), sleep(10, 'timer')])});
      await tools.shop.write({name: await Promise.race([tools.shop.look({}).then(() => 'call'), sleep(60000, 'timer')])});
      await sleep(2500);
      await tools.shop.write({name: 'slept'});
      await tools.shop.write({name: 'last'});`;
    const report = await resume(await run(code, { tool_calls: 5 }), undefined, { timeout_s: 2.4 });
    assert.deepEqual([report.error, shop.names()], [undefined, ['timer', 'call', 'slept', 'last']]);
  });

  it('gets further than a deadline of its own, which starts anew', async () => {
    const code = `
      const work = async () => { await tools.shop.write({name: 0}); await tools.shop.write({name: 1, hangs: true}); return 'done'; };
      await Promise.race([work(), new Promise((_, reject) => setTimeout(reject, 1000, 'late'))])`;
    const running = run(code);
    await eventually(() => assert.equal(shop.gate.waiting, 1));
    setTimeout(() => shop.gate.open(), 1500);
    const first = await running;
    assert.match(first.error.message, /late/);
    assert.deepEqual([(await resume(first)).result, shop.names()], ['done', [0, 1]]);
  });

  it('replays searches and stored values, and does not set a value twice', async () => {
    const code = `
      const hits = await mcp.search('write');
      const absent = await store.get('absent');
      await store.set('turns', ((await store.get('turns')) ?? 0) + 1);
      await tools.shop.write({hits, absent});
      await tools.shop.write({name: await store.get('turns')});`;
    const first = await run(code, { tool_calls: 1 });
    await run('await store.set("absent", 1)');
    await resume(first);
    assert.deepEqual([shop.names(), (await run('await store.get("turns")')).result], [[undefined, 1], 1]);
  });

  it('keeps the higher limits that it had asked for', async () => {
    const code = 'const big = "x".repeat(3e7); await tools.shop.write({}); await tools.shop.write({}); big.length';
    assert.equal((await resume(await run(code, { memory_mb: 64, tool_calls: 1 }))).result, 3e7);
  });

  it('has random values that no other execution has', async () => {
    const code = '[Math.random(), crypto.randomUUID(), crypto.randomUUID(), crypto.randomBytes(9).toString("hex")]';
    const values = (await Promise.all(upTo(10).map(() => run(code)))).flatMap(({ result }) => result);
    assert.equal(new Set(values).size, 40);
    assert.match(values[1], /^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/);
  });

  it('has an audit line for each replayed call, and one that names what it resumes', async () => {
    const first = await run('await tools.shop.write({}); throw 1');
    const { execution_id } = await resume(first);
    await eventually(() => {
      const lines = server.logs.filter((line) => line.execution_id === execution_id);
      assert.deepEqual(
        lines.map(({ event, outcome, resumes }) => [event, outcome, resumes]),
        [
          ['call', 'replayed', undefined],
          ['execution', 'exception', first.execution_id],
        ],
      );
    });
  });
});

describe('an edited script', () => {
  it('is told of the writes that it no longer makes', async () => {
    const first = await run('for (const name of "abc") await tools.shop.write({name}); throw 1');
    const { notes } = await resume(first, 'for (const name of "acd") await tools.shop.write({name})');
    assert.match(notes[0], /no longer makes.*: shop\.write\(\{"name":"b"\}\)\.$/);
    assert.deepEqual(shop.names(), ['a', 'b', 'c', 'd']);
  });

  it('loses nothing of the journal by failing early, however often', async () => {
    const code = 'for (let name = 0; name < 4; name++) await tools.shop.write({name, at: Date.now().toString(7)})';
    let report = await run(code, { tool_calls: 3 });
    for (const edit of ['not a script', 'throw 1', code.replace('< 4;', '< 1;') + '; throw 1']) {
      report = await resume(report, edit);
      assert.deepEqual([report.resumable, report.notes], [true, undefined]);
    }
    assert.deepEqual(statuses(await resume(report, code)), ['write ok 1', 'write replayed 3']);
  });

  it('may read the clock more often, make further reads, and pause', async () => {
    const importing = (more) => `${more}
      for (let name = 0; name < 6; name++) {
        const row = {name, id: Date.now().toString(7), key: crypto.randomUUID(), ms: 2};
        ${more}
        await tools.shop.write(row);
      }`;
    const more = 'new Date(); await tools.shop.look({}); await new Promise((resolve) => setTimeout(resolve, 1));';
    await resume(await run(importing(''), { tool_calls: 4 }), importing(more));
    assert.deepEqual(shop.names(), upTo(6));
  });

  it('may make its writes in another order, though their times then move', async () => {
    const writing = (names) =>
      `for (const name of "${names}") await tools.shop.write({name, ms: 2, at: Date.now(), on: new Date()});`;
    await resume(await run(`${writing('abcd')} throw 1`), writing('dbcae'));
    assert.deepEqual(shop.names(), ['a', 'b', 'c', 'd', 'e']);
  });

  it('may ask for a reply in the other form', async () => {
    const first = await run('await tools.shop.write({n: 1}); await mcp.callTool("shop", "write", {n: 2}); throw 1');
    const code = '[(await mcp.callTool("shop", "write", {n: 1})).content[0].text, await tools.shop.write({n: 2})]';
    assert.deepEqual([(await resume(first, code)).result, shop.rows.length], [['{"id":1}', { id: 2 }], 2]);
  });

  const IDS = [
    'crypto.randomUUID()',
    'Math.random()',
    'Math.random().toString(36).slice(2)',
    '"row-" + Math.random().toString(36).slice(2, 11)',
    'crypto.randomBytes(12).toString("hex")',
  ];
  const importing = (id, rows, write = 'tools.shop.write(row)') =>
    `await Promise.all(${rows}.map((name) => ({name, bad: name === 1, id: ${id}})).map((row) => ${write}))`;

  for (const id of IDS) {
    it(`is stopped before it writes a row again whose ${id} has moved, and can then be mended`, async () => {
      const first = await run(importing(id, '[0, 1, 2, 3]'));
      const second = await resume(first, importing(id, '[0, 2, 3]'));
      assert.match(second.error.message, /"name":2.*would be made again with other random values/);
      const third = await resume(second, importing(id, '[0, 1, 2, 3, 4]', 'row.bad || tools.shop.write(row)'));
      assert.deepEqual([third.error, shop.names().sort()], [undefined, [0, 2, 3, 4]]);
    });
  }

  for (const [value, cause] of [
    ['name, id: crypto.hash("sha256", name + crypto.randomUUID())', /random values may have moved/],
    [
      'name, a: Math.floor(Math.random() * 9999), b: Math.random().toString(36).slice(2, 6)',
      /random values may have moved/,
    ],
    [
      'sql: `INSERT INTO t VALUES (${name}, ${crypto.hash("md5", crypto.randomBytes(4))})`',
      /random values may have moved/,
    ],
    ['name, id: crypto.hash("md5", String(Date.now()))', /time that the script reads may have moved/],
  ] as const) {
    it(`writes no row twice though it cannot recognise what has moved in {${value}}`, async () => {
      const writing = (rows, bad) => `for (const name of ${rows}) {
        await tools.shop.write({${value}, ms: 2, bad: ${bad}}).catch(() => tools.shop.look({ms: 2}));
      }`;
      const first = await run(`${writing('[0, 1, 2, 3]', 'name === 1')} throw 1`);
      const second = await resume(first, writing('[0, 2, 3]', false));
      assert.match(second.error?.message ?? '', cause);
      assert.equal(shop.rows.length, 3);
      const third = await resume(second, writing(value.includes('Date') ? '[0, 1, 4]' : '[0, 1, 2, 3, 4]', false));
      assert.deepEqual([third.error, shop.rows.length], [undefined, 5]);
    });
  }

  it('may mend many rows of an import that have much in common with the others', async () => {
    const writing = (bad) => `await Promise.all(Array.from({length: 40}, (_, name) => tools.shop.write({
      name, mail: 'm' + name, tel: 900 + name, street: 's' + name, city: 'c' + name % 7, age: name % 5, id: crypto.randomUUID(), at: new Date(), bad: ${bad}})))`;
    const report = await resume(await run(writing('name % 9 === 1')), writing(false));
    assert.deepEqual([report.error, shop.names().sort((a, b) => a - b)], [undefined, upTo(40)]);
  });

  it('is stopped, however often, where it reads anew what its writes have changed, and makes them of that', async () => {
    const writing = (query) => `const {rows} = await tools.shop.count(${query});
      for (const name of 'ab') await tools.shop.write({name, rows});`;
    let report = await run(`${writing('{}')} throw 1`);
    for (let turn = 0; turn < 2; turn++) {
      report = await resume(report, writing('{all: true}'));
      assert.match(report.error?.message ?? '', /has read what that write may have changed/);
    }
    assert.deepEqual([(await resume(report, writing('{}'))).error, shop.names()], [undefined, ['a', 'b']]);
  });

  it('may change a write on purpose, which is then a new one', async () => {
    const writing = (price) => `for (const name of 'ab') await tools.shop.write({name, price: ${price}});`;
    const { error, notes } = await resume(await run(`${writing(1)} throw 1`), writing(2));
    assert.deepEqual([error, notes.length, shop.rows.length], [undefined, 1, 4]);
  });

  it('is stopped before it gives a new row the id of an old one', async () => {
    const first = await run(`${importing(IDS[0], '[7, 8]')}; throw 1`);
    assert.match((await resume(first, importing(IDS[0], '[9]'))).error.message, /has used the random value/);
    assert.equal(shop.rows.length, 2);
  });

  it('may mend a row in the middle, which shares a random value with the others', async () => {
    const writing = (bad) => `const batch = crypto.randomUUID();
      for (const name of [0, 1, 2]) await tools.shop.write({name, batch, id: crypto.randomUUID(), bad: ${bad}}).catch(() => {});`;
    const report = await resume(await run(`${writing('name === 1')} throw 1`), writing('false'));
    assert.deepEqual([report.error, shop.names()], [undefined, [0, 2, 1]]);
  });
});

describe('policy', withOpa, () => {
  after(() => setPolicy());
  const THREE = 'for (const name of [0, 1, 2]) await tools.shop.write({name})';

  it('counts replayed calls as history', async () => {
    await setPolicy({ rego: rego('deny contains "two are enough" if input.execution.calls.shop.write >= 2') });
    const report = await resume(await run(THREE, { tool_calls: 1 }));
    assert.deepEqual(statuses(report), ['write ok 1', 'write policy_denied 1', 'write replayed 1']);
  });

  it('replays a reply as it was masked, and withholds one that a new mask has not seen', async () => {
    const code = `const {email} = await tools.shop.look({email: 'ada@example.com'}); console.log(email); ${THREE}`;
    await setPolicy();
    const plain = await run(code, { tool_calls: 1 });
    await setPolicy({ mask: [{ tools: ['look'], detect: ['email'] }] });
    const withheld = await resume(plain);
    assert.deepEqual([withheld.error.code, withheld.logs], ['policy_denied', []]);
    const masked = await run(code, { tool_calls: 1 });
    assert.match(masked.logs[0].msg, /^\[masked:email/);
    assert.deepEqual((await resume(masked)).logs, masked.logs);
    assert.equal(shop.calls.filter(({ tool }) => tool === 'look').length, 2);
  });

  it('that reads labels, and so judges each call late, still lets the calls within the limit go out', async () => {
    await setPolicy({ rego: rego('deny contains "no" if "hr" in input.caller.labels') });
    let report = await run('await Promise.all([0, 1, 2, 3, 4].map((name) => tools.serial.write({name}))); 1', {
      tool_calls: 2,
    });
    for (const sent of [2, 4]) {
      assert.deepEqual(shop.names(), upTo(sent));
      report = await resume(report, undefined, { tool_calls: 2 });
    }
    assert.deepEqual([report.result, shop.names()], [1, upTo(5)]);
  });

  for (const [how, terms, code] of [
    ['a list', { deny: ['look'] }, 'unknown_tool'],
    ['Rego', { rego: rego('deny contains "no" if input.tool == "look"') }, 'policy_denied'],
  ] as const) {
    it(`keeps the replies of a tool from a caller that has lost it to ${how}, until it is granted again`, async () => {
      await setPolicy();
      const first = await run(`console.log(await tools.shop.look({secret: 41 + 1})); ${THREE}`, { tool_calls: 3 });
      await setPolicy(terms);
      const second = await resume(first);
      assert.deepEqual([second.error.code, second.logs], [code, []]);
      await setPolicy({ deny: ['page'] });
      assert.deepEqual(statuses(await resume(second)), ['look replayed 1', 'write ok 1', 'write replayed 2']);
    });
  }
});

describe('the ways in', () => {
  const TWO = 'await tools.shop.write({name: 0}); await tools.shop.write({name: 1}); "done"';

  it('include run_js', async () => {
    const call = async (args) => {
      const { content } = await rpc(`${server.url}/mcp`, 'tools/call', { name: 'run_js', arguments: args });
      return JSON.parse(content[0].text);
    };
    const first = await call({ code: TWO, limits: { tool_calls: 1 } });
    assert.equal(first.resumable, true);
    assert.ok(first.error.includes(`call run_js with {"resume": "${first.execution_id}"}`));
    assert.deepEqual([(await call({ resume: first.execution_id, code: '' })).result, shop.names()], ['done', [0, 1]]);
  });

  it('include codemode run, in another process', async () => {
    const folder = folderWith({ 'two.js': TWO });
    const command = async (...args) => {
      const options = { env: { ...process.env, XDG_STATE_HOME: folder } };
      const running = promisify(execFile)(
        process.execPath,
        [CLI, 'run', '--mcp-server', shop.flag('shop'), ...args],
        options,
      );
      return JSON.parse((await running.catch((failed) => failed)).stdout);
    };
    const first = await command(join(folder, 'two.js'), '--max-tool-calls', '1');
    assert.deepEqual([(await command('--resume', first.execution_id)).result, shop.names()], ['done', [0, 1]]);
  });

  it('need a script or an id', async () => {
    assert.equal((await runOn(server, {})).error.code, 'invalid_arguments');
    assert.equal((await runOn(server, { resume: 'the last one\0', code: TWO })).error.code, 'not_resumable');
    assert.equal((await runOn(server, { resume: '', code: '1' })).result, 1);
    assert.deepEqual(shop.rows, []);
  });

  it('do not offer resume where there is no store, and run nothing in its place', async (t) => {
    const bare = await serve(['--store', 'none', '--mcp-server', shop.flag('shop')]);
    t.after(() => bare.stop());
    await bare.connected();
    const listed = async ({ url }) => JSON.stringify(await rpc(`${url}/api/v1/mcp`, 'tools/list'));
    assert.match(await listed(server), /resume/);
    assert.doesNotMatch(await listed(bare), /resum/);
    const first = await runOn(bare, { code: TWO, limits: { tool_calls: 1 } });
    assert.doesNotMatch(JSON.stringify(first), /resum/);
    assert.equal((await resumeOn(bare, first, { code: TWO })).error.code, 'not_resumable');
    assert.deepEqual(shop.names(), [0]);
  });
});
