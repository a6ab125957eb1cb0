/** The ways to lay a table out as text. Each splits any text into the rows and cells that it would have as such a table. */
import { endOf, unquoted, type Place } from './field-values.ts';

export interface Row extends Place {
  /** Without the space and the quotes around each. */
  cells: Place[];
  /** How many of them are not empty. */
  filled: number;
  /** Its delimiter is one that prose has too, and a space follows the first. */
  mayBeProse: boolean;
  /** If it is short, the cells that it lacks may be its first ones. */
  mayLackStart: boolean;
  /** The layout itself says that it is a header, as by a line below it. */
  isSetOff: boolean;
}

export interface Layout {
  /** A regular expression for what stands beside a cell. */
  delimiter: string;
  /** A line that matches is code or another kind of table, and so names no field. */
  foreign?: RegExp;
  /** Cells are known by where they stand in their line, since an empty one leaves no trace. */
  isAligned?: boolean;
  rows(text: string): Iterable<Row>;
}

const BARS = '|│┃║';
const BETWEEN_BARS = new RegExp(String.raw`[^${BARS}\\\r\n]*(?:\\[${BARS}]?[^${BARS}\\\r\n]*)*`, 'y');
const DRAWN = String.raw`[\u2500\u2501\u2504-\u2550\u2552-\u257f]`;
/** As in `|---|:-:|`, `----+----` and `├───┼───┤`. */
const RULE = new RegExp(
  String.raw`[ \t:+${BARS}]*(?:[-=][-:=]|[:|]-|${DRAWN})[-= \t:+|\u2500-\u257f]*(?:\r?\n|$)`,
  'y',
);
const LINE_BREAK = /\r{0,2}\n|\r/y;
const REST_OF_LINE = /[^\r\n]*/y;
const WORDS = /[^\S\r\n]*(\S+(?: \S+)*)/y;
/** An end tag, the fence of a code block, and psql's count. */
const AFTER_TABLE = /[ \t]*(?:<\/|```|\(\d+ rows?\))/y;
const TABLE_TAG = /<(\/)?t(?:(able)|(r)|[dh])(\s[^<>]*)?>/gi;
const COLSPAN = /\scolspan=["']?(\d+)/i;
const MAX_COLSPAN = 16;

export const LAYOUTS: Layout[] = [
  ...[',', ';', '\t'].map(separated),
  { delimiter: `[${BARS}]`, rows: barredRows },
  {
    delimiter: ' {2}|^|$',
    foreign: new RegExp(`[${BARS}{}]|,$`),
    isAligned: true,
    rows: (text) => lines(text, (start) => alignedRow(text, start)),
  },
  { delimiter: String.raw`>\s{0,256}|\s{0,256}<`, rows: htmlRows },
];

/** CSV, whose cells may have line breaks inside quotes. */
function separated(delimiter: string): Layout {
  const cell = new RegExp(String.raw` *"[^"]*(?:""[^"]*)*" *(?![^${delimiter}\r\n])|[^${delimiter}\r\n]*`, 'y');
  return {
    delimiter,
    foreign: /[{}]|\["|^\s*[^\s,;]+[,;]$/,
    rows: (text) => lines(text, (start) => delimitedRow(text, start, cell)),
  };
}

/** Markdown, and what databases' clients draw. A bar at the edge of a line gives an empty cell, in the header too. */
function* barredRows(text: string): Iterable<Row> {
  let isBrokenOff = false;
  for (const row of lines(text, (start) => delimitedRow(text, start, BETWEEN_BARS))) {
    const { cells } = row;
    if (cells.length > 1) {
      row.mayLackStart = isBrokenOff && !isEmpty(cells[0]!);
      isBrokenOff = (row.mayLackStart || isEmpty(cells[0]!)) && !isEmpty(cells.at(-1)!);
    }
    yield row;
  }
}

/** Lines that only rule are left out. */
function* lines(text: string, rowAt: (start: number) => Row): Iterable<Row> {
  for (let at = afterRules(text, 0); at < text.length;) {
    const row = rowAt(at);
    const below = endOf(LINE_BREAK, text, row.end);
    at = afterRules(text, below);
    row.isSetOff = at > below;
    yield row;
  }
}

function afterRules(text: string, start: number): number {
  let at = start;
  for (let end; (end = endOf(RULE, text, at)) > at;) at = end;
  return at;
}

function delimitedRow(text: string, start: number, cell: RegExp): Row {
  let end = endOf(cell, text, start);
  const mayBeProse = (text[end] === ',' || text[end] === ';') && text[end + 1] === ' ';
  const cells = [unquoted(text, trimmed(text, start, end))];
  while (end < text.length && text[end] !== '\n' && text[end] !== '\r') {
    const from = end + 1;
    end = endOf(cell, text, from);
    cells.push(unquoted(text, trimmed(text, from, end)));
  }
  return rowOf(start, end, cells, mayBeProse);
}

function alignedRow(text: string, start: number): Row {
  const cells: Place[] = [];
  WORDS.lastIndex = start;
  const isInTable = endOf(AFTER_TABLE, text, start) === start;
  for (let words; isInTable && (words = WORDS.exec(text));) {
    cells.push({ start: WORDS.lastIndex - words[1]!.length, end: WORDS.lastIndex });
  }
  return rowOf(start, endOf(REST_OF_LINE, text, start), cells);
}

class HtmlTable {
  /** Those that have ended and are not yet taken. An empty one follows the table's last. */
  readonly rows: Row[] = [];
  /** Where the open cell starts, and how many columns it spans. */
  cell?: { start: number; columns: number };
  #cells: Place[] = [];
  #isAtTop = true;

  endCell(text: string, end: number): void {
    if (!this.cell) return;
    const place = trimmed(text, this.cell.start, end);
    for (let column = 0; column < this.cell.columns; column++) this.#cells.push(place);
    this.cell = undefined;
  }

  endRow(): void {
    const cells = this.#cells;
    if (cells.length === 0) return;
    const row = rowOf(cells[0]!.start, cells.at(-1)!.end, cells);
    // A cell may reach down into it from the row above.
    row.mayLackStart = true;
    row.isSetOff = this.#isAtTop;
    this.rows.push(row);
    this.#cells = [];
    this.#isAtTop = false;
  }

  end(text: string, end: number): Row[] {
    this.endCell(text, end);
    this.endRow();
    return [...this.rows, rowOf(end, end, [])];
  }
}

/** End tags may be left out. A table inside a cell is part of that cell, and its own rows come after all others. */
function* htmlRows(text: string): Iterable<Row> {
  const around: HtmlTable[] = [];
  const inner: Row[][] = [];
  let table = new HtmlTable();
  TABLE_TAG.lastIndex = 0;
  for (let tag; (tag = TABLE_TAG.exec(text));) {
    const { 1: isEnd, 2: isTable, 3: isRow, 4: attributes, index } = tag;
    if (isTable && !isEnd && table.cell) {
      around.push(table);
      table = new HtmlTable();
    } else if (isTable) {
      if (around.length > 0) inner.push(table.end(text, index));
      else yield* table.end(text, index);
      table = (isEnd && around.pop()) || new HtmlTable();
    } else {
      table.endCell(text, index);
      if (isRow) table.endRow();
      else if (!isEnd) table.cell = { start: TABLE_TAG.lastIndex, columns: attributes ? columnsOf(attributes) : 1 };
      if (around.length === 0 && table.rows.length > 0) yield table.rows.pop()!;
    }
  }
  for (const each of [...around, table]) yield* each.end(text, text.length);
  yield* inner.flat();
}

function columnsOf(attributes: string): number {
  return Math.min(Number(COLSPAN.exec(attributes)?.[1]) || 1, MAX_COLSPAN);
}

function rowOf(start: number, end: number, cells: Place[], mayBeProse = false): Row {
  let filled = 0;
  for (const cell of cells) if (!isEmpty(cell)) filled++;
  return { start, end, cells, filled, mayBeProse, mayLackStart: false, isSetOff: false };
}

function trimmed(text: string, from: number, to: number): Place {
  let [start, end] = [from, to];
  while (start < end && isSpace(text.charCodeAt(start))) start++;
  while (start < end && isSpace(text.charCodeAt(end - 1))) end--;
  return { start, end };
}

function isSpace(code: number): boolean {
  return code === 0x20 || (code >= 0x09 && code <= 0x0d);
}

export function isEmpty({ start, end }: Place): boolean {
  return start >= end;
}
