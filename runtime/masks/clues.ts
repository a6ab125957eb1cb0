/** What a text may hold, as bits. Most strings in JSON are short and hold nothing, and one pass over each tells that. */
import { SHORTEST_CARD } from './detectors.ts';
import { SHORTEST_BASE64 } from './encodings.ts';

export const CLUE = { card: 1, email: 2, field: 4, escapeOrJson: 8, base64: 16, table: 32, any: 64 };

/** Beyond this, the finders' own searches are quicker than a loop. */
const LONGEST_READ = 1024;
const SHORT = 48;
/** Words, of which the first rules out base64. */
const PROSE = /[a-zA-Z]*[ ,.][^\d@:=>"[\\%&\r\n]*/y;
export const ALL_CLUES = 2 * CLUE.any - 1;

/** A digit has the bit of a card, which is 1 so that they add up. The bit of base64 is set for what rules it out. */
const BY_CHARACTER = Uint8Array.from({ length: 128 }, (_, code) => {
  const bit = (clue: number, characters: RegExp): number => (characters.test(String.fromCharCode(code)) ? clue : 0);
  return (
    bit(CLUE.card, /\d/) |
    bit(CLUE.email, /@/) |
    bit(CLUE.field, /[:=>]/) |
    bit(CLUE.table, /[\r\n>[]/) |
    bit(CLUE.escapeOrJson, /["[\\%&]/) |
    bit(CLUE.base64, /[^\w+/=\r\n-]/)
  );
});

/** It is never wrong about a clue that it leaves out. */
export function cluesIn(text: string, start = 0, end = text.length): number {
  if (end - start > LONGEST_READ) return ALL_CLUES;
  if (end - start > SHORT && isProse(text, start, end)) return CLUE.any;
  let seen = 0;
  let digits = 0;
  for (let at = start; at < end; at++) {
    const code = text.charCodeAt(at);
    const bits = code < 128 ? BY_CHARACTER[code]! : CLUE.base64;
    seen |= bits;
    digits += bits & 1;
  }
  const card = digits >= SHORTEST_CARD ? CLUE.card : 0;
  const base64 = end - start >= SHORTEST_BASE64 ? ~seen & CLUE.base64 : 0;
  return (seen & ~(CLUE.card | CLUE.base64)) | card | base64 | CLUE.any;
}

function isProse(text: string, start: number, end: number): boolean {
  PROSE.lastIndex = start;
  return PROSE.test(text) && PROSE.lastIndex === end;
}
