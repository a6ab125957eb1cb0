/** The ways in which a server may have written text that a script could read back: escapes, and base64. */
import { isUtf8 } from 'node:buffer';
import { countBelow } from '../../base/count-below.ts';
import type { Finding } from './marks.ts';

const HEX = '[\\da-fA-F]';
const ESCAPE = new RegExp(
  [
    // JSON's, at any level of quoting.
    String.raw`\\{1,16}(?:u(${HEX}{4})|([nrt"/]))`,
    // A URL inside a URL is encoded twice, and so is XML inside XML.
    `%(?:25){0,3}([0-7]${HEX})|(%[cdCD]${HEX}%${HEX}{2}|%[eE]${HEX}(?:%${HEX}{2}){2})`,
    `&(?:amp;){0,3}(?:#(\\d{1,5}|[xX]${HEX}{1,4})|(commat|period|nbsp|quot|apos|lt|gt));`,
  ].join('|'),
  'g',
);
const NAMED: Record<string, string> = {
  n: '\n',
  r: '\r',
  t: '\t',
  commat: '@',
  period: '.',
  nbsp: ' ',
  quot: '"',
  apos: "'",
  lt: '<',
  gt: '>',
};

/** Anything shorter holds no address, and may well be a word. */
export const SHORTEST_BASE64 = 12;
/** By character, in both alphabets, and -1 for any other. */
const SEXTETS = Int8Array.from({ length: 128 }, (_, code) => {
  const character = String.fromCharCode(code);
  return /[\w+/-]/.test(character) ? Buffer.from(`AAA${character}`, 'base64')[2]! : -1;
});
const NOT_BASE64 = /[^\w+/=\r\n-]/;
// oxlint-disable-next-line no-control-regex -- these tell bytes from text
const CONTROL = /[\0-\x08\x0e-\x1a]/;

/** Finds what `find` would if the text's escapes were characters, and gives its place in the text as it is. */
export function findBehindEscapes(text: string, find: (text: string) => Finding[]): Finding[] {
  // For each escape, which stands for one unit: its index in `plain`, and how much longer `text` is up to its end.
  const indexes: number[] = [];
  const extras: number[] = [];
  let plain = '';
  let copied = 0;
  ESCAPE.lastIndex = 0;
  for (let escape; (escape = ESCAPE.exec(text));) {
    plain += text.slice(copied, escape.index) + unescaped(escape);
    copied = ESCAPE.lastIndex;
    indexes.push(plain.length - 1);
    extras.push(copied - plain.length);
  }
  if (copied === 0) return [];
  const placeOf = (index: number): number => index + (extras[countBelow(indexes, index) - 1] ?? 0);
  plain += text.slice(copied);
  return find(plain).map(({ start, end, kind, value }) => ({
    start: placeOf(start),
    end: placeOf(end),
    kind,
    value: value ?? plain.slice(start, end),
  }));
}

function unescaped({ 1: unit, 2: letter, 3: ascii, 4: utf8, 5: number, 6: name }: RegExpExecArray): string {
  if (unit ?? ascii) return String.fromCharCode(parseInt(unit ?? ascii!, 16));
  if (utf8) return Buffer.from(utf8.replaceAll('%', ''), 'hex').toString()[0]!;
  if (number) return String.fromCharCode(Number(`0${number}`));
  return NAMED[letter ?? name!] ?? letter!;
}

/**
 * If all of `text` is base64 for a text, gives it with `edit` applied inside. `isFile` says that it is known to be base64,
 * so that it may hold a text in another encoding than UTF-8.
 */
export function editInBase64(text: string, isFile: boolean, edit: (text: string) => string): string | undefined {
  if (!isFile && (!opensAsText(text) || NOT_BASE64.test(text))) return undefined;
  const bytes = Buffer.from(text, 'base64');
  const encoding = isUtf8(bytes) ? 'utf8' : isFile ? otherEncodingOf(bytes) : undefined;
  if (!encoding) return undefined;
  const inside = bytes.toString(encoding);
  if (encoding === 'latin1' && CONTROL.test(inside)) return undefined;
  const edited = edit(inside);
  if (edited === inside) return undefined;
  return Buffer.from(edited, encoding).toString(!isFile && /[-_]/.test(text) ? 'base64url' : 'base64');
}

/** Whether it starts as base64 for UTF-8 does. Ids and digests rarely do, which saves decoding each. */
function opensAsText(text: string): boolean {
  let [bits, count, bytesOwed] = [0, 0, 0];
  for (let at = 0; at < SHORTEST_BASE64 - 1; at++) {
    const sextet = SEXTETS[text.charCodeAt(at)] ?? -1;
    if (sextet === -1) return false;
    bits = (bits << 6) | sextet;
    if ((count += 6) < 8) continue;
    // A byte's leading ones give the length of its character, and a single one says that it goes on with the last.
    const ones = Math.clz32(~((bits >> (count -= 8)) << 24));
    if ((ones === 1) !== bytesOwed > 0) return false;
    bytesOwed = ones === 1 ? bytesOwed - 1 : Math.max(ones - 1, 0);
  }
  return true;
}

function otherEncodingOf(bytes: Buffer): 'utf16le' | 'latin1' {
  return bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf16le' : 'latin1';
}
