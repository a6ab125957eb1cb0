import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import fc from 'fast-check';
import { ArgumentPattern } from '#runtime/journal/argument-pattern';
import { Writes } from '#runtime/journal/writes';
import { upTo } from './shop.ts';

const writesOf = (rows) =>
  new Writes(rows.map((row, number) => ({ number, identity: { argumentsJson: JSON.stringify(row) } })));
const patternOf = (row) =>
  new ArgumentPattern(JSON.stringify(row), { since: undefined, isRandom: (word) => word.startsWith('drawn') });

/** Each column has its own number of values. The first row is the new one. */
const TABLES = fc.array(fc.constantFrom(0, 1, 4, 20, 999), { minLength: 1, maxLength: 6 }).chain((columns) => {
  const cell = (most) => fc.tuple(fc.constantFrom('', 'drawn', 'édrawn'), fc.nat(most)).map((parts) => parts.join(''));
  return fc.array(fc.tuple(...columns.map(cell)), { minLength: 2, maxLength: 120, size: 'max' });
});

describe('a new write of a resumed script', () => {
  it('is compared with every recorded write that it may repeat', () => {
    const check = ([row, ...rows], distance) => {
      const writes = writesOf(rows);
      const resemblance = writes.resemblanceOf(JSON.stringify(row));
      const resembles = (entry) => resemblance.distanceTo(entry) <= distance && resemblance.holdsFor(entry);
      assert.deepEqual(resemblance.candidates(distance).filter(resembles), writes.entries.filter(resembles));
      const pattern = patternOf(row);
      const isLike = ({ identity }) => pattern.differenceFrom(identity.argumentsJson) !== 'more';
      assert.deepEqual([...writes.withWordsOf(pattern.fixedText)].filter(isLike), writes.entries.filter(isLike));
    };
    fc.assert(fc.property(TABLES, fc.constantFrom(1, 3, Infinity), check), { numRuns: 300 });
  });

  it('is compared with few others, however much they all have in common', () => {
    const rowOf = (n) => ({ table: 'people', name: `n${n}`, city: `c${n % 7}`, age: n % 50, id: `drawn${n}` });
    const writes = writesOf(upTo(3000).map(rowOf));
    let compared = 0;
    for (const row of upTo(300).map((n) => rowOf(3000 + n))) {
      compared += writes.resemblanceOf(JSON.stringify(row)).candidates(Infinity).length;
      compared += [...writes.withWordsOf(patternOf(row).fixedText)].length;
    }
    assert.ok(compared < 300, `${compared} comparisons`);
  });
});
