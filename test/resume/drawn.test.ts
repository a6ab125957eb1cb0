import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { getQuickJS } from 'quickjs-emscripten';
import { Drawn } from '#runtime/journal/drawn';
import { nextRandom } from '#runtime/sandbox/engine/random';
import { mathState } from '#runtime/sandbox/services/random';

describe('a random number that a script has drawn', () => {
  for (const radix of [10, 16, 36]) {
    it(`is known again as the engine spells it in base ${radix}`, async () => {
      const drawn = new Drawn('seed');
      let state = mathState('seed').readBigUInt64LE();
      const values = Array.from({ length: 2000 }, () => {
        const [next, value] = nextRandom(state);
        state = next;
        return value;
      });
      const engine = await getQuickJS();
      const words: any = engine.evalCode(`[${values.join()}].map((value) => value.toString(${radix}).slice(2))`);
      const unknown = words.filter((word) => !drawn.has(word, undefined, state));
      assert.deepEqual(unknown, []);
    });
  }
});
