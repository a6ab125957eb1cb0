/** The ways to lay a table out as text. Each splits any text into the rows and cells that it would have as such a table. */
import { endOf, endOfAll, endOfItem, unquoted, type Place } from './field-values.ts';
import { htmlRows } from './html-rows.ts';
import { isEmpty, rowOf, trimmed, type Row } from './table-rows.ts';

export interface Layout {
  /** A regular expression for what stands beside a cell. */
  delimiter: string;
  /** A line that matches is code or another kind of table, and so names no field. */
  foreign?: RegExp;
  /** Cells are known by where they stand in their line, since an empty one leaves no trace. */
  isAligned?: boolean;
  rows(text: string): Iterable<Row>;
}

export const BARS = '|│┃║┆┊╎';
const BETWEEN_BARS = new RegExp(String.raw`[^${BARS}\\\r\n]*(?:\\[${BARS}]?[^${BARS}\\\r\n]*)*`, 'y');
const DRAWN = String.raw`[\u2500\u2501\u2504-\u2550\u2552-\u257f]`;
/** As in `|---|:-:|`, `----+----` and `├───┼───┤`. */
const RULE = new RegExp(
  String.raw`[ \t:+${BARS}]*(?:[-=][-:=]|[:|]-|${DRAWN})[-= \t:+|\u2500-\u257f]*(?:\r?\n|$)`,
  'y',
);
const LINE_BREAK = /\r{0,2}\n|\r/y;
const REST_OF_LINE = /[^\r\n]*/y;
const WORDS = /[^\S\r\n]*(\S+(?: \S+){0,65535})/y;
/** An end tag, the fence of a code block, and psql's count. */
const AFTER_TABLE = /[ \t]*(?:<\/|```|\(\d+ rows?\))/y;
/** Not a call or an index, which follow a word. */
const OPENS_LIST = /(?<![\w)\]])[[(](?=\s{0,256}(?:b?['"`]|[-\d]|None\b|null\b|True\b|False\b|[\w.]{1,64}\())/g;
/** What psql puts above each row, where it prints them on their side. */
const RECORD = /\+?-\[ RECORD/y;
const SPACE = /\s*/y;
const MOST_BETWEEN_LISTS = 100;

export const LAYOUTS: Layout[] = [
  ...[',', ';', '\t'].map(separated),
  { delimiter: `[${BARS}]`, foreign: /^\s*\| *['"][^|]*$|;$/, rows: barredRows },
  {
    delimiter: ' {2}|^|$',
    foreign: new RegExp(`[${BARS}{}]|,$`),
    isAligned: true,
    rows: (text) => lines(text, (start) => alignedRow(text, start)),
  },
  { delimiter: String.raw`>\s{0,256}|\s{0,256}<`, rows: htmlRows },
  { delimiter: String.raw`[[(,]\s{0,256}['"]|['"]\s{0,256}[,)\]]`, rows: listedRows },
];

/** CSV, whose cells may have line breaks inside quotes. */
function separated(delimiter: string): Layout {
  const cell = new RegExp(String.raw` *"[^"]*(?:""[^"]*)*" *(?![^${delimiter}\r\n])|[^${delimiter}\r\n]*`, 'y');
  return {
    delimiter,
    foreign: /\{ |\{"|\{$|[[(]["']|^\s*[^\s,;]+[,;]$/,
    rows: (text) => lines(text, (start) => delimitedRow(text, start, cell)),
  };
}

/** Markdown, and what databases' clients draw. A bar at the edge of a line gives an empty cell, in the header too. */
function* barredRows(text: string): Iterable<Row> {
  let isBrokenOff = false;
  let isInRecord = false;
  for (const row of lines(text, (start) => barredRow(text, start))) {
    isInRecord = endOf(RECORD, text, row.start) > row.start || (isInRecord && row.filled > 0);
    if (isInRecord) row.role = 'record';
    const { cells } = row;
    if (cells.length > 1) {
      row.mayLackStart = isBrokenOff && !isEmpty(cells[0]!);
      isBrokenOff = (row.mayLackStart || isEmpty(cells[0]!)) && !isEmpty(cells.at(-1)!);
    }
    yield row;
  }
}

/** A wiki has two bars between headings. */
function barredRow(text: string, start: number): Row {
  const row = delimitedRow(text, start, BETWEEN_BARS);
  const isDoubled = text.startsWith('||', start) && row.cells.every((cell, index) => index % 2 === 0 || isEmpty(cell));
  if (isDoubled && row.filled > 0 && text.endsWith('||', row.end))
    row.cells = row.cells.filter((_, index) => index % 2 === 0);
  return row;
}

/** Lines that only rule are left out. */
function* lines(text: string, rowAt: (start: number) => Row): Iterable<Row> {
  for (let at = endOfAll(RULE, text, 0); at < text.length;) {
    const row = rowAt(at);
    const below = endOf(LINE_BREAK, text, row.end);
    at = endOfAll(RULE, text, below);
    if (at > below) row.role = 'underlined';
    yield row;
  }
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

/** Lists and tuples of plain values, as Python and JavaScript print them. Those that stand far apart are of two tables. */
function* listedRows(text: string): Iterable<Row> {
  let end = (OPENS_LIST.lastIndex = 0);
  for (let opener; (opener = OPENS_LIST.exec(text)); OPENS_LIST.lastIndex = end) {
    if (opener.index > end + MOST_BETWEEN_LISTS) yield rowOf(end, end, []);
    const cells: Place[] = [];
    end = opener.index;
    do {
      const start = endOf(SPACE, text, end + 1);
      end = endOfItem(text, start);
      if (end > start) cells.push(unquoted(text, trimmed(text, start, end)));
    } while (text[end] === ',');
    const row = rowOf(opener.index, end, cells);
    row.isWhole = true;
    yield row;
  }
}
