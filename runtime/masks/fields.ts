/** Finds the values of the fields that a mask names, in text that is not JSON. */
import { LRUCache } from 'lru-cache';
import { unquoted, type Place } from './field-values.ts';
import { EMPHASIS, STANDS_OUT, valueAfter } from './key-forms.ts';
import type { Finding } from './marks.ts';
import { Names, QUALIFIER } from './names.ts';
import { BARS, LAYOUTS } from './table-layouts.ts';
import type { Row } from './table-rows.ts';
import { TextTables } from './text-tables.ts';
import { elementValues } from './xml-values.ts';

const NOTHING = /^(?:null|NULL|None)?$/;
/** Between a heading and the edge of its cell. */
const PADDING = String.raw`(?:[ "'\ufeff]|${STANDS_OUT}){0,128}`;
const MAY_END_CELL = new RegExp(String.raw`:?${EMPHASIS}["']? ?(?:[,;<)\]\x1b${BARS}]|\s\s|[\t\r\n]|$)`, 'iy');

/** A name is all of a cell if it has a delimiter on one side, and another or the edge of the line on the other. */
const HEADINGS = LAYOUTS.map((layout) => {
  const before = (edge: string): RegExp => new RegExp(`(?<=(?:${edge})${PADDING}${QUALIFIER})`, 'imy');
  const after = (edge: string): RegExp => new RegExp(`:?${PADDING}(?:${edge})`, 'imy');
  const { delimiter } = layout;
  return {
    layout,
    sides: [
      [before(delimiter), after(`${delimiter}|$`)],
      [before('^'), after(delimiter)],
    ] as const,
  };
});

/** To prepare them takes longer than to mask a small reply. */
const kept = new LRUCache<string, Names>({ max: 32, memoMethod: (names) => new Names(JSON.parse(names) as string[]) });

export function namesOf(fields: string[]): Names {
  return kept.memo(JSON.stringify(fields));
}

export function findByKeys(text: string, names: Names, found: Finding[]): void {
  const places = names.placesIn(text);
  let covered = 0;
  for (const name of places) {
    const value = name.start < covered ? undefined : valueAfter(text, name);
    if (!value) continue;
    covered = value.end;
    addValue(text, unquoted(text, value), found);
  }
  if (places.length > 0 && text.includes('<'))
    for (const value of elementValues(text, places)) addValue(text, value, found);
}

/** The text is read as a table of each layout in which a name would be a cell. */
export function findInTables(text: string, names: Names, found: Finding[]): void {
  const isAt = (sticky: RegExp, index: number): boolean => ((sticky.lastIndex = index), sticky.test(text));
  const cells = names.placesIn(text).filter(({ end }) => isAt(MAY_END_CELL, end));
  if (cells.length === 0) return;
  const at = cells.map(({ start }) => start);
  const take = (cell: Place, row: Row, header: Row): void =>
    addValue(text, cell, found, header.start, row.isWhole ? row.start : undefined);
  for (const { layout, sides } of HEADINGS) {
    if (cells.some(({ start, end }) => sides.some(([before, after]) => isAt(after, end) && isAt(before, start))))
      new TextTables(text, layout, { has: names.has, at }, take).read();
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
