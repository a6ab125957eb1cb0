import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { after, before, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { StoreFull, StoreUnavailable } from '#runtime/store/errors';
import { withLease } from '#runtime/store/lease';
import { NOW, sql } from '#runtime/store/sql';
import { SECRETS } from '#runtime/store/tables/own';
import { newKey, newStore, onBothDatabases } from '../support/store.ts';
import { suiteScope } from '../support/suite-scope.ts';

const text = (bytes) => Buffer.from(bytes).toString();
const times = (count, step) => Promise.all(Array.from({ length: count }, (_, index) => step(index)));

onBothDatabases('the store', (kind) => {
  const scope = suiteScope(after);
  let replicas, store;
  const either = (index) => replicas[index % replicas.length];
  const secretOf = async (owner, id, from = store) => {
    const row = await from.get(SECRETS, { owner, id });
    return row && text(row.secret);
  };

  before(async () => {
    const place = await newStore(kind);
    replicas = [place.open(scope), place.open(scope), place.open(scope)];
    [store] = replicas;
  });

  test('replicas that start together migrate once, and agree on hashes', async () => {
    const hashes = await times(3, (index) => either(index).hash('test', 'text'));
    assert.equal(new Set(hashes).size, 1);
    assert.notEqual(await store.hash('another purpose', 'text'), hashes[0]);
    assert.deepEqual(await store.all(sql`SELECT format FROM codemode_migrations`), [{ format: 1 }]);
  });

  test('any value comes back as it was, and never as SQL', async () => {
    const unit = fc.constantFrom('\0', '\uFFFF', '\uD800', '\uDC00', '😀', "'", '?', '$1', '0', 'd', ';--');
    const value = fc.oneof(fc.string({ unit }), fc.maxSafeInteger(), fc.uint8Array(), fc.constant(null));
    const comesBack = async (given) => assert.deepEqual((await store.one(sql`SELECT ${given} AS back`)).back, given);
    await fc.assert(fc.asyncProperty(value, comesBack), { seed: 1, numRuns: 150 });
    const row = await store.one(sql`SELECT ${7} / ${2} AS whole, ${NOW} AS now WHERE 2 IN (${[1, 2]})`);
    assert.equal(row.whole, 3);
    assert.ok(Math.abs(row.now - Date.now()) < 60_000);
    assert.equal(await store.one(sql`SELECT 1 AS one WHERE 2 IN (${[]})`), undefined);
  });

  test('transactions with one lock lose no update, and one that throws changes nothing', async () => {
    await store.run(sql`CREATE TABLE counter (n BIGINT PRIMARY KEY)`);
    assert.deepEqual(await store.all(sql`INSERT INTO counter VALUES (0) RETURNING n`), [{ n: 0 }]);
    const raise = async (transaction) => {
      const { n } = await transaction.one(sql`SELECT n FROM counter`);
      await transaction.run(sql`UPDATE counter SET n = ${n + 1}`);
    };
    await times(30, (index) => either(index).transaction('counter', raise));
    const failing = async (transaction) => {
      await raise(transaction);
      throw new Error('on purpose');
    };
    await assert.rejects(store.transaction('counter', failing), /on purpose/);
    for (const again of [sql`INSERT INTO counter VALUES (30)`, sql`INSERT INTO counter VALUES (30) RETURNING n`]) {
      await assert.rejects(
        store.all(again),
        (error: any) => !(error instanceof StoreUnavailable) && /unique/i.test(error),
      );
    }
    const claims = await times(12, (index) =>
      either(index).all(sql`UPDATE counter SET n = 0 WHERE n = 30 RETURNING n`),
    );
    assert.equal(claims.flat().length, 1);
  });

  test('single statements under one lock see what each other and a transaction have written', async () => {
    await store.run(sql`CREATE TABLE places (n BIGINT)`);
    const takeNext = sql`INSERT INTO places SELECT count(*) FROM places`;
    await times(60, (index) =>
      index % 5
        ? either(index).runLocked("o'clock", takeNext)
        : either(index).transaction("o'clock", (transaction) => transaction.run(takeNext)),
    );
    await assert.rejects(store.runLocked("o'clock", sql`INSERT INTO places VALUES (1, 2)`), /values|expressions/);
    assert.equal(await store.runLocked("o'clock", takeNext), 1);
    assert.deepEqual(await store.one(sql`SELECT count(DISTINCT n) AS count FROM places`), { count: 61 });
  });

  test('a lease has one holder at a time, and that of a dead replica runs out', async () => {
    let holders = 0;
    const work = async () => {
      assert.equal(++holders, 1);
      await sleep(10);
      holders--;
    };
    await times(6, (index) => withLease(either(index), 'refresh', work));
    await store.run(sql`INSERT INTO codemode_leases VALUES ('', 'dead', ${NOW} + 60000, 'another')`);
    await assert.rejects(withLease(store, 'dead', work, 0), StoreUnavailable);
    await store.run(sql`UPDATE codemode_leases SET expires_at = ${NOW}`);
    await withLease(store, 'dead', work, 0);
  });

  test('a row that is moved to another owner or id does not decrypt', async () => {
    await store.put(SECRETS, { owner: 'ann', id: 'a', secret: 'of ann' });
    assert.equal(await secretOf('ann', 'a', replicas[1]), 'of ann');
    assert.equal(await secretOf('bob', 'a'), undefined);
    await store.run(sql`UPDATE codemode_secrets SET owner = 'bob' WHERE owner = 'ann'`);
    await assert.rejects(secretOf('bob', 'a'), /does not decrypt/);
    await store.run(sql`UPDATE codemode_secrets SET owner = 'ann', id = 'b' WHERE owner = 'bob'`);
    await assert.rejects(secretOf('ann', 'b'), /does not decrypt/);
  });

  test('a large row comes back whole', async () => {
    const secret = randomBytes(8 << 20);
    await store.put(SECRETS, { owner: 'large', id: 'a', secret });
    assert.ok(secret.equals((await store.get(SECRETS, { owner: 'large', id: 'a' })).secret));
  });

  test('what has expired is not given, and is swept', async () => {
    await store.put(SECRETS, { owner: 'old', id: 'gone', secret: '1', expires_at: NOW });
    await store.put(SECRETS, { owner: 'old', id: 'kept', secret: '2', expires_at: sql`${NOW} + 600000` });
    assert.equal(await secretOf('old', 'gone'), undefined);
    await store.keepUp();
    assert.deepEqual(await store.all(sql`SELECT id FROM codemode_secrets WHERE owner = 'old'`), [{ id: 'kept' }]);
  });

  test('a bound holds under races, for each owner', async () => {
    const table = { ...SECRETS, bound: { rows: 5, whenFull: 'refuse' } };
    const put = (owner, index) => either(index).put(table, { owner, id: `${index}`, secret: 'x' });
    const outcomes = await times(12, (index) => put('racer', index).catch((error) => error));
    assert.equal(outcomes.filter((outcome) => outcome instanceof StoreFull).length, 7);
    await put('racer', outcomes.indexOf(undefined));
    await put('neighbour', 0);
  });

  test('a table that evicts drops what would expire first', async () => {
    const table = { ...SECRETS, bound: { rows: 9, bytes: 2500, whenFull: 'evict' } };
    const put = (id, size) =>
      store.put(table, { owner: 'evict', id, secret: 'x'.repeat(size), expires_at: sql`${NOW} + ${id * 600_000}` });
    for (const id of ['2', '1', '3']) await put(id, 1000);
    await assert.rejects(put('4', 3000), StoreFull);
    const left = await store.all(sql`SELECT id FROM codemode_secrets WHERE owner = 'evict' ORDER BY id`);
    assert.deepEqual(left, [{ id: '2' }, { id: '3' }]);
  });

  test('the key can be rotated while replicas run, and then the old one opens nothing', async (t) => {
    const place = await newStore(kind);
    const [first, second] = [place.open(t), place.open(t)];
    await first.put(SECRETS, { owner: 'ann', id: 'a', secret: 'before' });
    const hash = await second.hash('test', 'text');
    const [old, fresh] = [readFileSync(place.keyFile, 'utf8'), newKey()];

    writeFileSync(place.keyFile, `\uFEFF# rotated\r\n${fresh}\r\n\r\n${old}\r\n`);
    await first.keepUp();
    assert.equal(await secretOf('ann', 'a', second), 'before');

    writeFileSync(place.keyFile, fresh);
    const later = place.open(t);
    assert.equal(await secretOf('ann', 'a', later), 'before');
    assert.equal(await later.hash('test', 'text'), hash);

    writeFileSync(place.keyFile, old);
    await assert.rejects(secretOf('ann', 'a', place.open(t)), /a key that is not in the file/);
  });

  test('a newer database is refused by name, also by a process that has it open', async (t) => {
    const place = await newStore(kind);
    const running = place.open(t);
    await running.run(sql`INSERT INTO codemode_migrations VALUES (2, '9.1.0', 0)`);
    const named = /format 2, from codemode 9\.1\.0.*up to format 1/;
    await assert.rejects(place.open(t).one(sql`SELECT 1`), named);
    await running.keepUp();
    await assert.rejects(running.one(sql`SELECT 1`), named);
  });
});
