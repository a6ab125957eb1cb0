/** How far a key's value reaches in YAML, logs and printed objects. Where that is in doubt, it reaches further. */

export interface Place {
  start: number;
  end: number;
}

/** It may run over lines, since what follows it shows that its last quote opens no other string. */
const CLOSED = String.raw`(?:"[^"\\]*(?:\\[^][^"\\]*)*"|'[^'\\]*(?:(?:\\[^]|'')[^'\\]*)*')(?![^\s,;:)}\]])`;
const QUOTED = String.raw`${CLOSED}|"(?:[^"\\\n]+|\\.)*"?|'(?:[^'\\\n]+|\\.|'')*'?`;
/** A long string is printed in parts, each on a line of its own. Python may put a letter before each. */
const STRING_PART = String.raw`${QUOTED}|(?:[bru]${CLOSED}|\x60(?:[^\x60\\\n]|\\.)+\x60)(?![^\s,;)}\]])`;
const QUOTED_VALUE = new RegExp(STRING_PART, 'y');
const FURTHER_PART = new RegExp(String.raw`(?: \+)?\r?\n[ \t]+(?=b?["'\x60])(?=(${STRING_PART}))\1(?![ \t]*[:=])`, 'y');
/** JSON's, inside a cell of CSV. */
const DOUBLY_QUOTED = /""(?:[^"\\\n]|\\""|\\[^"])*/y;
/** The `[` in a terminal's escape sequence is no bracket, and a quote in the middle of a value opens no string. */
const BRACKET_OR_QUOTED = new RegExp(
  String.raw`(?<!\x1b)[()[\]{}]|(?=["'])(?<=[,:=>+([{]\s{0,256})(?:${QUOTED})|\n\r?\n(?=\w)`,
  'g',
);
const CLOSERS: Partial<Record<string, string>> = { '(': ')', '[': ']', '{': '}' };
export const REST_OF_LINE = /.*/y;
const STOPS = String.raw`\r\n,()[\]{}`;
const REST_OF_ITEM = /[^,()[\]{}\n]*/y;
/** A comma that no key follows may be the value's own, as in `May 1, 1990`. */
const OWN_COMMA = String.raw`,(?=\d|[ \t]+[^\s)\]}])(?![^,\r\n]{0,64}?(?:=|(?<!\d):|:(?!\d)))`;
/** It goes on over indented lines that have no key. */
const REST_OF_MEMBER = new RegExp(
  String.raw`[^${STOPS}]*(?:${OWN_COMMA}[^${STOPS}]*|[\r\n]+[ \t][^${STOPS}:]*(?::(?!\s)[^${STOPS}:]*)*(?![^${STOPS}])){0,65535}`,
  'y',
);
const REST_OF_QUERY = /[^\s,;&()[\]{}"'<>]*/y;
/** It goes on over groups of digits. */
const REST_OF_PARAMETER = new RegExp(
  String.raw`${REST_OF_QUERY.source}(?:(?<=[\d)]) (?:\d[\d.-]*(?![^\s,;&)\]}"'<])|(?=\(\d))){0,8}`,
  'y',
);
/** It goes on over words, up to the next key. */
const REST_OF_ARGUMENT = new RegExp(
  String.raw`[^\s${STOPS}]*(?:(?: +(?![\w.-]{1,64}=|\s)|${OWN_COMMA})[^\s${STOPS}]*){0,64}`,
  'y',
);
/** One that ends a member of JSON or of a printed object. */
const LITERAL = /(?:-?\d[\d.e+-]*|null|none|true|false|nan)[ \t]*[,}\]]+[ \t]*(?:["'{]|$)/imy;
const ENDS_MEMBER = /[ \t]*[,;)}\]]/y;
/** In YAML, the value is then on the lines below, after any anchor, tag and comment. */
const OPENS_BLOCK = /(?:[&!]\S*(?!\S)[ \t]*){0,2}(?:[|>][\d+-]{0,2}[ \t]*)?(?:#.*)?$/my;
const BARE_OPENER = /^(?:[|>][\d+-]{0,2})?\s*$/;
const NEXT_LINE = /\s*\n([ \t]*)(-(?!\S)|#)?.*/y;
const LINE_WITH_KEY = /(?:\s*\n)?( *\w[^\n:=]*[:=] ).*/y;
/** How far brackets are followed beyond a blank line, in brackets and strings. */
const MOST_AFTER_BLANK = 64;

export function memberValue(text: string, start: number): Place {
  return { start, end: endOfInline(text, start, REST_OF_MEMBER) };
}

export function parameterValue(text: string, start: number): Place {
  return { start, end: endOfInline(text, start, REST_OF_PARAMETER) };
}

export function queryValue(text: string, start: number): Place {
  return { start, end: endOfInline(text, start, REST_OF_QUERY) };
}

export function argumentValue(text: string, start: number): Place {
  return { start, end: endOfInline(text, start, REST_OF_ARGUMENT) };
}

export function doublyQuotedValue(text: string, start: number): Place {
  const end = endOf(DOUBLY_QUOTED, text, start);
  return end > start ? { start: start + 2, end } : memberValue(text, start);
}

/** Of a printed list. */
export function endOfItem(text: string, start: number): number {
  return endOfInline(text, start, REST_OF_ITEM);
}

/** For a key in quotes that starts its line. Undefined unless it may be YAML's. */
export function yamlValue(text: string, start: number, indent: number): Place | undefined {
  if (endOf(LITERAL, text, start) > start || endOfEnclosed(text, start) !== undefined) return undefined;
  const place = lineValue(text, start, indent);
  return place.end > start ? place : undefined;
}

/** For a key that starts its line. */
export function lineValue(text: string, start: number, indent: number): Place {
  const enclosed = endOfEnclosed(text, start);
  if (enclosed !== undefined && endOf(ENDS_MEMBER, text, enclosed) > enclosed) return { start, end: enclosed };
  const block = blockBelow(text, start, indent);
  if (block) return block;
  const end = endOf(REST_OF_LINE, text, enclosed ?? start);
  return { start, end: isAmongAlignedKeys(text, start, end) ? end : endOfIndented(text, end, indent, false) };
}

/**
 * Some databases' clients align a record's keys to the right, so that a shorter one only seems to be indented. Two can
 * line up by chance, so it takes a third, above or below.
 */
function isAmongAlignedKeys(text: string, start: number, end: number): boolean {
  const widthAt = (index: number): number | undefined => {
    LINE_WITH_KEY.lastIndex = index;
    return LINE_WITH_KEY.exec(text)?.[1]!.length;
  };
  const width = text[end] === '\n' || text[end] === '\r' ? widthAt(end) : undefined;
  if (width === undefined || width > start || (text[start - width - 1] ?? '\n') !== '\n') return false;
  if (widthAt(LINE_WITH_KEY.lastIndex) === width) return true;
  return start > width && widthAt(text.lastIndexOf('\n', start - width - 2) + 1) === width;
}

export function unquoted(text: string, { start, end }: Place): Place {
  const quote = text[start];
  if (!isQuote(quote)) return { start, end };
  const last = start + text.slice(start, end).trimEnd().length - 1;
  return { start: start + 1, end: last > start && text[last] === quote ? last : end };
}

/** Undefined unless the value starts on a line below its key. */
function blockBelow(text: string, start: number, indent: number): Place | undefined {
  OPENS_BLOCK.lastIndex = start;
  const opener = OPENS_BLOCK.exec(text)?.[0];
  if (opener === undefined) return undefined;
  const below = start + opener.length;
  const end = endOfIndented(text, below, indent, true);
  if (end === below) return undefined;
  return { start: BARE_OPENER.test(opener) ? end - text.slice(below, end).trimStart().length : start, end };
}

/** Of the lines that are indented further than their key. The items of its list need not be, nor comments among them. */
function endOfIndented(text: string, from: number, indent: number, mayBeList: boolean): number {
  let end = (NEXT_LINE.lastIndex = from);
  for (let line; (line = NEXT_LINE.exec(text)) && line[0].trim() !== '';) {
    const depth = line[1]!.length + (mayBeList && line[2] === '-' ? 1 : 0);
    if (depth > indent) end = NEXT_LINE.lastIndex;
    else if (!mayBeList || line[2] !== '#') break;
  }
  return end;
}

/** `rest` stops at brackets, since all that is in them belongs to the value, as in `date(1990, 5, 1)`. */
function endOfInline(text: string, start: number, rest: RegExp): number {
  const quoted = endOf(QUOTED_VALUE, text, start);
  if (quoted > start) return endOfAll(FURTHER_PART, text, quoted);
  let end = endOf(rest, text, start);
  while (CLOSERS[text.charAt(end)])
    end = endOf(rest, text, text[end - 1] === '\x1b' ? end + 1 : endOfBrackets(text, end));
  return end;
}

/** Undefined unless the value starts with a quote, a list or a map. */
function endOfEnclosed(text: string, start: number): number | undefined {
  if (text[start] === '{' || text[start] === '[') return endOfBrackets(text, start);
  return isQuote(text[start]) ? endOf(QUOTED_VALUE, text, start) : undefined;
}

/** Brackets that do not close take the rest of their paragraph. */
function endOfBrackets(text: string, start: number): number {
  const opener = text[start]!;
  let blank: number | undefined;
  BRACKET_OR_QUOTED.lastIndex = start;
  for (let depth = 0, after = 0, match; after < MOST_AFTER_BLANK && (match = BRACKET_OR_QUOTED.exec(text));) {
    if (match[0] === opener) depth++;
    else if (match[0] === CLOSERS[opener] && --depth === 0) return BRACKET_OR_QUOTED.lastIndex;
    else if (match[0].startsWith('\n')) blank ??= match.index;
    if (blank !== undefined) after++;
  }
  return blank ?? text.length;
}

function isQuote(character: string | undefined): boolean {
  return character === '"' || character === "'";
}

export function endOf(sticky: RegExp, text: string, start: number): number {
  sticky.lastIndex = start;
  return sticky.test(text) ? sticky.lastIndex : start;
}

/** Of as many matches as follow each other. */
export function endOfAll(sticky: RegExp, text: string, start: number): number {
  let at = start;
  for (let end; (end = endOf(sticky, text, at)) > at;) at = end;
  return at;
}
