import type * as Papa from 'papaparse';
import { isRecord, parseJson, stringifyJson } from '../../../base/json.ts';
import { KIB } from '../../../base/units.ts';
import { load, textOf, type LibraryFunction } from './library-function.ts';
import type { Room } from './room.ts';

interface Options {
  delimiter?: string;
  header?: boolean;
  /** The names of the columns, for text that has none; or those to print. */
  columns?: string[];
  /** False where a quote is a character like any other. */
  quote?: boolean;
}

const papa = (): typeof Papa => load('papaparse');

const DELIMITERS = [',', '\t', ';', '|'];
const SAMPLE = { rows: 20, length: 64 * KIB };
/** Excel's way to name the delimiter. */
const SEP_LINE = /^sep=(.)\r?\n/;
const COMMENT_LINES = /^(?:#.*\r?\n){1,100}(?=.)/;
/** Windows programs may double the CR of a CRLF. */
const ENDS_FIRST_LINE_IN_CR = /^(?:[^"\n\r]|"[^"]*")*\r+[^\r\n]/;
const CELL_BYTES = 16;
const JSON_VALUE_BYTES = 24;

/** A search for a long one could take more than linear time, and cannot be interrupted. */
function checked(delimiter: unknown): string {
  if (typeof delimiter === 'string' && /^[^"\r\n\ufeff]{1,8}$/.test(delimiter)) return delimiter;
  throw new TypeError('The delimiter is up to 8 characters, such as ";", with no quote or line break.');
}

/** The one that splits the first line, and the next lines into as many fields. Of equals, it makes the most fields. */
function findDelimiter(text: string): string {
  const sample = text.slice(0, SAMPLE.length).replace(COMMENT_LINES, '');
  const scores = DELIMITERS.map((delimiter) => {
    const { data } = papa().parse<string[]>(sample, { delimiter, preview: SAMPLE.rows, skipEmptyLines: true });
    const width = data[0]?.length ?? 0;
    const agreeing = data.filter(({ length }) => length === width).length / data.length;
    return { delimiter, width, agreeing: width > 1 ? agreeing : 0 };
  });
  const [best] = scores.sort((a, b) => b.agreeing - a.agreeing || b.width - a.width);
  return best!.delimiter;
}

function eachRow(whole: string, options: Options, room: Room, visit: (fields: string[]) => string | undefined): void {
  const [sepLine = '', named] = SEP_LINE.exec(whole) ?? [];
  const text = whole.slice(sepLine.length);
  const delimiter = checked(options.delimiter ?? named ?? findDelimiter(text));
  // Lines end at a line feed, so that a file may mix LF and CRLF.
  const newline = text.includes('\n') && !ENDS_FIRST_LINE_IN_CR.test(text.slice(0, SAMPLE.length)) ? '\n' : '\r';
  for (const mark of [delimiter, newline]) {
    for (let at = -1; (at = text.indexOf(mark, at + 1)) !== -1;) room.take(CELL_BYTES);
  }
  let start = 0;
  let isWide = false;
  papa().parse<string[]>(text, {
    delimiter,
    newline,
    fastMode: options.quote === false,
    step({ data: fields, errors, meta: { cursor } }) {
      const last = fields.at(-1)!;
      const endsInCr = last.endsWith('\r') && text.endsWith(`${last}\n`, cursor);
      if (endsInCr) fields[fields.length - 1] = last.slice(0, last.endsWith('\r\r') ? -2 : -1);
      // Spaces alone are a value only in a table of one column.
      const isBlank = fields.length === 1 && !(isWide ? fields[0]!.trim() : fields[0]) && text[start] !== '"';
      isWide ||= fields.length > 1;
      const problem = errors[0]
        ? `${errors[0].message}. If quotes are plain characters here, pass {quote: false}.`
        : !isBlank && visit(fields);
      if (problem) {
        const line = whole.slice(0, sepLine.length + start).split(newline).length;
        throw new SyntaxError(`CSV line ${line}: ${problem}`);
      }
      start = cursor;
    },
  });
}

/** A second column `a` is `a_2`, so that no value is lost. */
function distinct(names: string[]): string[] {
  const taken = new Set(names);
  const counts = new Map<string, number>();
  return names.map((name) => {
    let count = (counts.get(name) ?? 0) + 1;
    while (count > 1 && taken.has(`${name}_${count}`)) count++;
    counts.set(name, count);
    return count > 1 ? `${name}_${count}` : name;
  });
}

function parseObjects(text: string, options: Options, room: Room): object[] {
  const rows: object[] = [];
  let names = options.columns && distinct(options.columns.map(String));
  let blank: Record<string, string> | undefined;
  let isHeader = options.header ?? !names;
  eachRow(text, options, room, (fields) => {
    names ??= distinct(fields);
    if (isHeader) return void (isHeader = false);
    if (fields.length > names.length && fields.slice(names.length).some(Boolean)) {
      const advice = names[0]?.startsWith('#')
        ? 'If the first line is a comment, remove it: CSV has none.'
        : '{header: false} gives rows as arrays.';
      return `It has ${fields.length} fields, and the header has ${names.length}. ${advice}`;
    }
    room.take(Math.max(0, names.length - fields.length) * CELL_BYTES);
    // The copy has each name already, so that assigning to `__proto__` sets data.
    const row = { ...(blank ??= Object.fromEntries(names.map((name) => [name, '']))) };
    for (let index = 0; index < names.length; index++) row[names[index]!] = fields[index] ?? '';
    return void rows.push(row);
  });
  return rows;
}

function cellOf(value: unknown): string {
  if (value == null) return '';
  return typeof value === 'string' ? value : stringifyJson(value);
}

function tableOf(rows: unknown, { columns, header }: Options, room: Room): unknown[][] {
  if (Array.isArray(rows) && rows.every(Array.isArray)) return columns && header !== false ? [columns, ...rows] : rows;
  if (!Array.isArray(rows) || !rows.every(isRecord)) {
    throw new TypeError('CSV.stringify takes an array of objects, or an array of arrays.');
  }
  const names = columns ?? [...new Set(rows.flatMap((row) => Object.keys(row)))];
  room.take(rows.length * names.length * CELL_BYTES);
  const table = rows.map((row) => names.map((name) => (Object.hasOwn(row, name) ? row[name] : '')));
  return header === false ? table : [names, ...table];
}

export const CSV_FUNCTIONS = {
  parseCsv(input, options: Options, room) {
    if (options.header !== false || options.columns) return parseObjects(textOf(input), options, room);
    const rows: string[][] = [];
    eachRow(textOf(input), options, room, (fields) => void rows.push(fields));
    return rows;
  },

  printCsv(json, options: Options, room) {
    room.takeForEach(/[,[{]/g, String(json), JSON_VALUE_BYTES);
    const delimiter = checked(options.delimiter ?? ',');
    const table = tableOf(parseJson(String(json)), options, room).map((row) => row.map(cellOf));
    // `columns` can name one long value many times.
    for (const row of table) for (const cell of row) room.take(cell.length + delimiter.length);
    // An empty value alone on its line would read as a blank line.
    const lines = table.map((row) => (row.length === 1 && !row[0] ? '""' : papa().unparse([row], { delimiter })));
    return lines.map((line) => `${line}\n`).join('');
  },
} satisfies Record<string, LibraryFunction>;
