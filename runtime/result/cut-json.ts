import { endOfString } from '../json.ts';

const ELLIPSIS = '…';
const STRING_END = `${ELLIPSIS}"`;
const STRING_END_BYTES = Buffer.byteLength(STRING_END);
const SCALAR = /[^,\]}]*/y;
const PLAIN_KEY = /^"[A-Za-z_$][\w$]*"$/;

/** An array or object that is open at the cut, with the member that the scan has reached. */
interface Open {
  closer: ']' | '}';
  index: number;
  key: string;
}

interface CutJson {
  json: string;
  /** The first member that is shortened or missing, such as `.items[41].body`. */
  path: string;
}

/**
 * The longest start of a compact JSON text that fits `maxBytes` once its brackets are closed. A string may be
 * shortened, and then ends in an ellipsis; a number or a key is whole or absent. The text may itself be only a start,
 * if it is longer than `maxBytes`. Nothing past the limit is read.
 */
export function cutJson(whole: string, maxBytes: number): CutJson {
  const limit = charactersWithin(whole, maxBytes);
  // One more character tells a number that ends at the limit from one that goes on.
  const text = whole.slice(0, limit + 1);
  const spare = maxBytes - Buffer.byteLength(text.slice(0, limit));
  const open: Open[] = [];
  let kept = 0;

  do {
    if (text[kept] === open.at(-1)?.closer && open.pop()) {
      kept++;
      continue;
    }
    const start = enterMember(text, kept, open.at(-1));
    const closer = text[start] === '[' ? ']' : text[start] === '{' ? '}' : undefined;
    const end = closer ? start + 1 : endOfScalar(text, start);
    const room = limit + spare - open.length;
    if (end > limit || end + (closer ? 1 : 0) > room) {
      const stop = text[start] === '"' ? stringCut(text, Math.min(limit, room - STRING_END_BYTES)) : start;
      return close(stop > start + 1 ? text.slice(0, stop) + STRING_END : text.slice(0, kept), open);
    }
    if (closer) open.push({ closer, index: -1, key: '' });
    kept = end;
  } while (open.length > 0);
  return { json: text.slice(0, kept), path: '' };
}

/** The longest start of `text`, with an ellipsis if it is not all, that takes at most `maxBytes` as a JSON string. */
export function cutText(text: string, maxBytes: number): string {
  return (
    (JSON.parse(cutJson(JSON.stringify(text.slice(0, Math.max(0, maxBytes))), maxBytes).json) as string | null) ??
    ELLIPSIS
  );
}

function charactersWithin(text: string, bytes: number): number {
  return new TextEncoder().encodeInto(text, Buffer.allocUnsafe(Math.max(0, Math.min(bytes, text.length * 3)))).read;
}

/** Steps over a comma and a key, and gives the index of the value. */
function enterMember(text: string, from: number, parent: Open | undefined): number {
  const start = text[from] === ',' ? from + 1 : from;
  if (!parent) return start;
  parent.index++;
  if (parent.closer === ']') return start;
  const keyEnd = endOfString(text, start);
  parent.key = keyEnd < text.length ? text.slice(start, keyEnd) : '';
  return keyEnd + 1;
}

function endOfScalar(text: string, start: number): number {
  if (start >= text.length) return Infinity;
  if (text[start] === '"') return endOfString(text, start);
  SCALAR.lastIndex = start;
  SCALAR.test(text);
  return SCALAR.lastIndex;
}

/** Moves a cut inside a string back, off the middle of an escape or of a surrogate pair. */
function stringCut(text: string, stop: number): number {
  if ((text.codePointAt(stop - 1) ?? 0) > 0xffff) return stop - 1;
  const slash = text.lastIndexOf('\\', stop - 1);
  if (slash === -1 || stop - slash >= (text[slash + 1] === 'u' ? 6 : 2)) return stop;
  let slashes = 1;
  while (text[slash - slashes] === '\\') slashes++;
  return slashes % 2 === 1 ? slash : stop;
}

function close(start: string, open: Open[]): CutJson {
  const closers = open.map(({ closer }) => closer).reverse();
  return { json: start + closers.join('') || 'null', path: open.map(pathStep).join('') };
}

function pathStep({ closer, index, key }: Open): string {
  if (closer === ']') return `[${index}]`;
  return PLAIN_KEY.test(key) ? `.${key.slice(1, -1)}` : key && `[${key}]`;
}
