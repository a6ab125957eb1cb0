import { randomUUID } from 'node:crypto';

/**
 * JSON whose integers keep their digits. The engine's own parser and printer do the work; an integer too large for a
 * number passes through them as a string behind a mark that no input can guess.
 */

/** Spelled out, since V8 then skips through the text ten times as fast. */
const MANY_DIGITS = new RegExp('\\d'.repeat(16));
const LONG_INTEGER_HINT = /(?:^|[\s[,:])-?\d{16}/;
const QUOTE_OR_NUMBER = /"|-?\d[\d.eE+-]*/g;
const LONG_INTEGER = /^-?[1-9]\d{15,}$/;
const KEY_END = /\s*:/y;

/** Turning digits into a BigInt takes more than linear time, so longer integers stay text. */
const MAX_BIGINT_DIGITS = 4096;

export interface MarkedJson {
  /** The same JSON with each large integer as a string that starts with `mark`. */
  text: string;
  mark: string;
}

/** Undefined when the text holds no integer too large for a number, which is nearly always. */
export function markBigIntegers(json: string): MarkedJson | undefined {
  if (!MANY_DIGITS.test(json) || !LONG_INTEGER_HINT.test(json)) return undefined;
  const mark = randomUUID();
  let text = '';
  let copied = 0;
  QUOTE_OR_NUMBER.lastIndex = 0;
  for (let match; (match = QUOTE_OR_NUMBER.exec(json));) {
    const [token] = match;
    if (token === '"') {
      QUOTE_OR_NUMBER.lastIndex = endOfString(json, match.index);
    } else if (LONG_INTEGER.test(token) && !Number.isSafeInteger(Number(token))) {
      KEY_END.lastIndex = QUOTE_OR_NUMBER.lastIndex;
      // Quoting a number that stands where a key must would make bad JSON good.
      if (KEY_END.test(json)) return undefined;
      text += `${json.slice(copied, match.index)}"${token.length > MAX_BIGINT_DIGITS ? '' : mark}${token}"`;
      copied = QUOTE_OR_NUMBER.lastIndex;
    }
  }
  return copied === 0 ? undefined : { text: text + json.slice(copied), mark };
}

/** The index after the string that opens at `start`, or the text's length if it never closes. */
export function endOfString(json: string, start: number): number {
  for (let quote = json.indexOf('"', start + 1); quote !== -1; quote = json.indexOf('"', quote + 1)) {
    let slashes = 0;
    while (json[quote - slashes - 1] === '\\') slashes++;
    if (slashes % 2 === 0) return quote + 1;
  }
  return json.length;
}

/** `JSON.parse`, with a BigInt for each integer too large for a number. */
export function parseJson(json: string): unknown {
  const marked = markBigIntegers(json);
  if (!marked) return JSON.parse(json);
  const { text, mark } = marked;
  return JSON.parse(text, (_key, value: unknown) =>
    typeof value === 'string' && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  );
}

/** `JSON.stringify`, with a BigInt printed as its digits. */
export function stringifyJson(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    const mark = randomUUID();
    const text = JSON.stringify(value, (_key, item: unknown) => (typeof item === 'bigint' ? mark + item : item));
    return text.replaceAll(new RegExp(`"${mark}(-?\\d+)"`, 'g'), '$1');
  }
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** UTF-8 cannot hold half a surrogate pair. In a JSON or JavaScript string, its escape means the same. */
export function escapeLoneSurrogates(text: string): string {
  return text.replace(/\p{Surrogate}/gu, (half) => JSON.stringify(half).slice(1, -1));
}

export function deeperThan(depth: number, value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return (
    depth === 0 || (Array.isArray(value) ? value : Object.values(value)).some((item) => deeperThan(depth - 1, item))
  );
}
