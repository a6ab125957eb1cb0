/** The fields that a mask names. Case does not count, nor do `_`, `-` and spaces: `dateOfBirth` is `date_of_birth`. */
import { LRUCache } from 'lru-cache';
import { lineValue, memberValue, parameterValue, unquoted, yamlValue, type Place } from './field-values.ts';
import type { Finding } from './marks.ts';
import { TextTables } from './text-tables.ts';
import { LAYOUTS, type Layout } from './table-layouts.ts';
import { contentValue, elementValues, tagsNamed } from './xml-values.ts';

const NOTHING = /^(?:null|NULL|None)?$/;
const COLOUR = String.raw`\x1b\[[\d;]{0,32}m`;
/** What Markdown, HTML or a terminal puts around a word to make it stand out. */
const EMPHASIS = String.raw`(?:[*_\x60]|</?(?:b|strong|em|i|code|span|label)>|${COLOUR}){0,4}`;
const ATTRIBUTES = String.raw`(?:\s{1,64}[\w:-]{1,64}="[^"<>]{0,128}"){0,8}?`;
/** Between a heading and the edge of its cell. */
const PADDING = String.raw`[ "'\ufeff]{0,128}${EMPHASIS}`;

interface Form<Key> {
  key: Key;
  /** Undefined if the key is not of this form after all. `indent` is that of a key which starts its line. */
  value: (text: string, start: number, indent: number) => Place | undefined;
}

/** The ways to write a key in text that is not JSON or XML. Each is tried where a name stands, and ends where the value starts. */
function keyForms(name: string): Array<Form<string>> {
  const indent = String.raw`^(?<indent>[ \t*-]{0,64})`;
  const word = String.raw`(?:(?<![\p{L}\p{N}][-_]?)|(?<=${COLOUR}))${name}`;
  const colours = `(?:${COLOUR}){0,4}`;
  const asValue = String.raw`(?<=[:=] ?["']?)${name}["']?`;
  const gap = String.raw`${EMPHASIS}[ \t]{1,64}`;
  return [
    // - "ssn": 1
    { key: String.raw`(?<=${indent}["'])${name}["']:[ \t]{0,64}`, value: yamlValue },
    // 'ssn': 1
    { key: String.raw`(?<=(["']))${name}\1${colours}\s{0,64}(?::|=>?)\s{0,64}${colours}`, value: memberValue },
    // - ssn: 1
    {
      key: String.raw`(?<=${indent}${EMPHASIS})${name}${EMPHASIS}[ \t]{0,64}[:=](?:${gap}|${EMPHASIS}$)?`,
      value: lineValue,
    },
    // Name: Ann, SSN: 1
    { key: String.raw`${word}(?:${EMPHASIS}:${gap}${colours}|(?::| =>? )(?=["']))`, value: memberValue },
    // ?name=ann&ssn=1
    { key: `${word}${colours}=(?![=>])${colours}`, value: parameterValue },
    // - name: ssn, and below it value: 1
    { key: String.raw`${asValue}\r?\n(?<indent>[ \t]{0,64})value:[ \t]{0,64}`, value: lineValue },
    // name="ssn" type="text" value="1"
    { key: String.raw`${asValue}${ATTRIBUTES}[,\s]{1,64}["']?value["']? ?[:=] ?`, value: memberValue },
    // <field name="ssn">1</field>
    { key: String.raw`(?<=\s(?:name|key)=["'])${name}["']${ATTRIBUTES} ?>`, value: contentValue },
    // <key>ssn</key><value>1</value>
    {
      key: String.raw`(?<=>)${name}</[\w:]{0,64}(?:name|key)>(?=\s{0,256}<[\w:]{0,64}(?:value|string))`,
      value: contentValue,
    },
  ];
}

/** To build the expressions takes longer than to mask a small reply. */
const kept = new LRUCache<string, Fields>({
  max: 32,
  memoMethod: (names) => new Fields(JSON.parse(names) as string[]),
});

export function fieldsNamed(names: string[]): Fields {
  return kept.memo(JSON.stringify(names));
}

export class Fields {
  readonly #name: RegExp;
  /** No key is shorter or longer. Most strings in JSON are, and need no further look. */
  readonly #lengths: { least: number; most: number };
  readonly #nameInText: RegExp;
  readonly #nameInCell: RegExp;
  readonly #tags: RegExp;
  readonly #forms: Array<Form<RegExp>>;
  /** Each matches where the name is all of a cell. */
  readonly #headings: Map<Layout, RegExp>;

  constructor(names: string[]) {
    const name = `(?:${names.map(anySpelling).join('|')})`;
    const lengths = names.map((each) => charactersOf(each).join('').length);
    this.#name = new RegExp(`^[-_ ]?${name}$`, 'iu');
    this.#lengths = { least: Math.min(...lengths), most: 2 * Math.max(...lengths) };
    this.#nameInText = new RegExp(String.raw`${name}(?=["'<]|${EMPHASIS}\s{0,64}[:=]|[,\s]{1,64}value)`, 'giu');
    this.#nameInCell = new RegExp(String.raw`${name}(?=:?${EMPHASIS}["']? ?(?:[,;<|│┃║]|\s\s|[\t\r\n]|$))`, 'giu');
    this.#tags = tagsNamed(name);
    this.#forms = keyForms(name).map(({ key, value }) => ({ key: new RegExp(key, 'imuy'), value }));
    this.#headings = new Map(LAYOUTS.map((layout) => [layout, new RegExp(heading(name, layout), 'imuy')]));
  }

  readonly has = (key: string): boolean => this.mayBeAsLong(key.length) && this.#name.test(key);

  mayBeAsLong(length: number): boolean {
    return length >= this.#lengths.least && length <= this.#lengths.most;
  }

  /** For text that is not JSON. */
  find(text: string, found: Finding[]): void {
    const names = this.#nameInText;
    names.lastIndex = 0;
    for (let name; (name = names.exec(text));) {
      const place = this.#valueAfter(text, name.index);
      names.lastIndex = place?.end ?? name.index + (text.codePointAt(name.index)! > 0xffff ? 2 : 1);
      if (place) addValue(text, unquoted(text, place), found);
    }
    if (text.includes('<')) for (const place of elementValues(text, this.#tags)) addValue(text, place, found);
  }

  /** The text is read as a table of each layout in which a name would be a cell. */
  findInTables(text: string, found: Finding[]): void {
    let unread: Map<Layout, RegExp> | undefined;
    this.#nameInCell.lastIndex = 0;
    for (let name; (name = this.#nameInCell.exec(text));) {
      for (const [layout, heading] of (unread ??= new Map(this.#headings))) {
        heading.lastIndex = name.index;
        if (!heading.test(text)) continue;
        unread.delete(layout);
        new TextTables(text, layout, this.has, (cell) => addValue(text, cell, found)).read();
      }
    }
  }

  /** Undefined unless the name at this index is a key. */
  #valueAfter(text: string, index: number): Place | undefined {
    for (const { key, value } of this.#forms) {
      key.lastIndex = index;
      const match = key.exec(text);
      const place = match && value(text, key.lastIndex, match.groups?.indent?.length ?? 0);
      if (place) return place;
    }
    return undefined;
  }
}

function addValue(text: string, { start, end }: Place, found: Finding[]): void {
  const value = text.slice(start, end).trimEnd();
  if (!NOTHING.test(value)) found.push({ start, end: start + value.length, kind: 'field' });
}

/** It has a delimiter on one side, and another or the edge of the line on the other. */
function heading(name: string, { delimiter }: Layout): string {
  const after = String.raw`${name}:?${EMPHASIS}[ "']{0,128}`;
  return `(?<=(?:${delimiter})${PADDING})${after}(?:${delimiter}|$)|(?<=^${PADDING})${after}(?:${delimiter})`;
}

function charactersOf(name: string): string[] {
  return name.match(/[^-_ ]/gu) ?? name.split('');
}

function anySpelling(name: string): string {
  return charactersOf(name)
    .map((character) => `\\u{${character.codePointAt(0)!.toString(16)}}`)
    .join('[-_ ]?');
}
