/** The fields that a mask names. Case does not count, nor do `_`, `-` and spaces: `dateOfBirth` is `date_of_birth`. */
import { LRUCache } from 'lru-cache';
import { endOf, unquoted, type Place } from './field-values.ts';
import { EMPHASIS, keyForms, QUALIFIER, STANDS_OUT, type Form } from './key-forms.ts';
import type { Finding } from './marks.ts';
import { TextTables } from './text-tables.ts';
import { BARS, LAYOUTS, type Layout } from './table-layouts.ts';
import type { Row } from './table-rows.ts';
import { elementValues, tagsNamed } from './xml-values.ts';

const NOTHING = /^(?:null|NULL|None)?$/;
/** Between a heading and the edge of its cell. */
const PADDING = String.raw`(?:[ "'\ufeff]|${STANDS_OUT}){0,128}`;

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
  /** The last characters of the names, in both cases. */
  readonly #endings: Set<number>;
  readonly #nameInText: RegExp;
  readonly #nameInCell: RegExp;
  readonly #tags: RegExp;
  readonly #forms: Array<Form<RegExp>>;
  /** Each matches where the name is all of a cell. */
  readonly #headings: Map<Layout, RegExp>;

  constructor(names: string[]) {
    const name = `(?:${names.map(anySpelling).join('|')})`;
    this.#name = new RegExp(`^${QUALIFIER}[-_ ]?${name}$`, 'iu');
    const spellings = names.flatMap((each) =>
      [each.toLowerCase(), each.toUpperCase()].map((one) => charactersOf(one).join('')),
    );
    this.#endings = new Set(spellings.map((one) => one.charCodeAt(one.length - 1)));
    this.#nameInText = new RegExp(String.raw`${name}(?=["'<]|${EMPHASIS}\s{0,64}[:=]|[,\r\n]| #| \w{1,64}=)`, 'giu');
    this.#nameInCell = new RegExp(
      String.raw`${name}(?=:?${EMPHASIS}["']? ?(?:[,;<)\]\x1b${BARS}]|\s\s|[\t\r\n]|$))`,
      'giu',
    );
    this.#tags = tagsNamed(name);
    this.#forms = keyForms(name).map(({ key, value }) => ({ key: new RegExp(key, 'imuy'), value }));
    this.#headings = new Map(LAYOUTS.map((layout) => [layout, new RegExp(heading(name, layout), 'imuy')]));
  }

  readonly has = (key: string): boolean => this.#name.test(key);

  /** A quick look at the character before `end`, which spares most strings in JSON a test. */
  mayEndAt(text: string, end: number): boolean {
    return this.#endings.has(text.charCodeAt(end - 1));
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
    const at = Array.from(text.matchAll(this.#nameInCell), ({ index }) => index);
    if (at.length === 0) return;
    const take = (cell: Place, row: Row, header: Row): void =>
      addValue(text, cell, found, header.start, row.isWhole ? row.start : undefined);
    for (const [layout, heading] of this.#headings) {
      if (at.some((index) => endOf(heading, text, index) > index))
        new TextTables(text, layout, { has: this.has, at }, take).read();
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

function addValue(
  text: string,
  { start, end }: Place,
  found: Finding[],
  headerStart?: number,
  rowStart?: number,
): void {
  const value = text.slice(start, end).trimEnd();
  if (!NOTHING.test(value)) found.push({ start, end: start + value.length, kind: 'field', headerStart, rowStart });
}

/** It has a delimiter on one side, and another or the edge of the line on the other. */
function heading(name: string, { delimiter }: Layout): string {
  const after = String.raw`${name}:?${PADDING}`;
  return `(?<=(?:${delimiter})${PADDING}${QUALIFIER})${after}(?:${delimiter}|$)|(?<=^${PADDING}${QUALIFIER})${after}(?:${delimiter})`;
}

function charactersOf(name: string): string[] {
  return name.match(/[^-_ ]/gu) ?? name.split('');
}

function anySpelling(name: string): string {
  return charactersOf(name)
    .map((character) => `\\u{${character.codePointAt(0)!.toString(16)}}`)
    .join(String.raw`\\?[-_ ]?`);
}
