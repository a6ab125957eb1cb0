/**
 * The cells of a text's tables that hold a field's values: those below its name, and the one beside it. Nothing marks
 * where a table starts or ends, so where that is in doubt, it goes on.
 */
import { countBelow } from '../../base/count-below.ts';
import type { Place } from './field-values.ts';
import type { Layout } from './table-layouts.ts';
import { isEmpty, type Row } from './table-rows.ts';

const LONGEST_HEADING = 512;
/** What may stand around a heading's words: tags, a terminal's colours, emphasis and quotes. */
// oxlint-disable-next-line no-control-regex -- a colour starts with one
const DECORATION = /<[^<>]*>|\x1b\[[\d;]*m|&nbsp;|[*`"':\\]|^_+|_+$/g;
/** What headings are made of, and the names of kinds, as in a column that says `phone` or `in person`. */
export const WORDS = String.raw`[\p{L}\s_.,?'&/()-]*`;
const ONLY_WORDS = new RegExp(`^${WORDS}$`, 'u');
/** How a number, a date, an amount or a phone number starts. */
export const DATA = String.raw`[-+($€£]?\d`;
const NO_HEADING = new RegExp(`^${DATA}`);
const TITLE = /^\s*#|:\s*$/;
const MOST_HEADERS = 4;

interface Header {
  row: Row;
  /** If not, it may be a row like any other with a name in it, so only what is more than words is hidden below it. */
  isSure: boolean;
  /** The indexes of the cells that name a field. */
  columns: number[];
  /** Where those start and end, from the start of the line. */
  starts: number[];
  ends: number[];
  /** Where any of its cells does. */
  edges?: Set<number>;
}

interface NamesInText {
  has(name: string): boolean;
  /** Where in the text one may be a cell, in order. */
  at: number[];
}

/** `header` is the row with the name. */
type Take = (cell: Place, row: Row, header: Row) => void;

export class TextTables {
  readonly #text: string;
  readonly #layout: Layout;
  readonly #names: NamesInText;
  readonly #take: Take;
  /** A row among a table's own may be a new header or not, so it counts beside the earlier ones. */
  #headers: Header[] = [];
  /** Lines that are no rows have come since the table's last row. */
  #isInterrupted = true;
  /** The index of the column that is headed "Value", or -1. */
  #valueColumn = -1;

  constructor(text: string, layout: Layout, names: NamesInText, take: Take) {
    this.#text = text;
    this.#layout = layout;
    this.#names = names;
    this.#take = take;
  }

  read(): void {
    let above: Row | undefined;
    let row: Row | undefined;
    for (const below of this.#layout.rows(this.#text)) {
      if (row) this.#read(row, above, below);
      above = row;
      row = below;
    }
    if (row) this.#read(row, above, undefined);
  }

  #read(row: Row, above: Row | undefined, below: Row | undefined): void {
    if (this.#isBetweenRows(row)) return this.#interrupt(row, above);
    if (this.#isInterrupted) this.#resume(row);
    const isAtTop = !above || row.role === 'header' || !this.#follows(row, above);
    if (isAtTop) this.#valueColumn = row.cells.findIndex((cell) => this.#isValueHeading(cell));
    const named = this.#namedIn(row);
    const isHeader = named.length > 0 && isAtTop && row.role !== 'record';

    if (!this.#isInterrupted || row.mayLackStart) this.#takeColumns(row, isHeader);
    if (named.length === 0) return;
    const value = isAtTop && this.#valueColumn !== -1 ? undefined : this.#valueBeside(row, named[0]!);
    const hasRows = isHeader && below !== undefined && isAlike(row, below);
    // Two columns may be keys and their values. Keys are words, so anything else below the name tells.
    const isHeading = hasRows && (row.role !== undefined || !this.#isWords(below.cells[named[0]!]!));
    if (value && !(isHeading && !this.#isData(value))) this.#take(value, row, row);
    const isSure = isHeader && (row.role === 'header' || !row.cells.some((cell) => this.#isData(cell)));
    this.#addHeader(row, named, isSure, below);
  }

  #takeColumns(row: Row, isHeader: boolean): void {
    for (const header of this.#headers) {
      for (let index = 0; index < row.cells.length; index++) {
        const cell = row.cells[index]!;
        if (!this.#isBelow(header, row, index) || (isHeader && this.#isName(cell))) continue;
        if (header.isSure || !this.#isWords(cell)) this.#take(cell, row, header.row);
      }
    }
  }

  #addHeader(row: Row, named: number[], isSure: boolean, below: Row | undefined): void {
    const { cells, start } = row;
    // With a colon, a name is the key of what stands beside it.
    const columns = named.filter((index) => !this.#textOf(cells[index]!).includes(':'));
    if (columns.length === 0 || (row.mayBeProse && below?.cells.length !== cells.length)) return;
    const [starts, ends] = (['start', 'end'] as const).map((edge) => columns.map((at) => cells[at]![edge] - start));
    const earlier = this.#isInterrupted ? [] : this.#headers.slice(0, MOST_HEADERS - 1);
    this.#headers = [...earlier, { row, isSure, columns, starts: starts!, ends: ends! }];
    this.#isInterrupted = false;
  }

  /** An aligned row may have run together. */
  #isBetweenRows({ cells, isWhole }: Row): boolean {
    return cells.length < (this.#layout.isAligned || isWhole ? 1 : 2);
  }

  #interrupt(row: Row, above: Row | undefined): void {
    const { cells, filled } = row;
    this.#isInterrupted = true;
    const header = this.#headers[0]?.row;
    if (!header) return;
    const endsAtBlank = this.#layout.isAligned ? header.cells.length === 1 : cells.length === 0 || header.mayBeProse;
    const isTitle = above?.filled === 0 && TITLE.test(this.#textOf(row));
    if (filled === 0 ? endsAtBlank : isTitle) this.#headers = [];
  }

  /** After a blank line or a line break in a cell, the table goes on with a row that is like its header. */
  #resume(row: Row): void {
    const header = this.#headers[0];
    if (row.role === 'underlined') this.#headers = [];
    else if (header) this.#isInterrupted = !(this.#layout.isAligned ? linesUp(row, header) : isAlike(row, header.row));
  }

  /** Whether it may be just another row, and what stands above more than its title. */
  #follows(row: Row, above: Row): boolean {
    // A word on a line of its own is common enough in any text.
    if (row.cells.length === 1 && !row.isWhole) return !this.#text.startsWith('```', above.start);
    if (!isAlike(row, above) || this.#text[above.cells.at(-1)!.end - 1] === ':') return false;
    return above.filled === row.filled || (above.filled > 1 && 2 * above.filled > row.filled);
  }

  #namedIn(row: Row): number[] {
    const { at } = this.#names;
    if (!(at[countBelow(at, row.start)]! < row.end)) return [];
    const named = row.cells.flatMap((cell, index) => (this.#isName(cell) ? index : []));
    return named.length > 0 && this.#layout.foreign?.test(this.#textOf(row)) ? [] : named;
  }

  /** In a row with too many cells or too few, that is each one which could be. */
  #isBelow({ row: { cells: headings }, columns, starts, ends }: Header, row: Row, index: number): boolean {
    const missing = headings.length - row.cells.length;
    if (this.#layout.isAligned) {
      const { start, end } = row.cells[index]!;
      if (countBelow(starts, end - row.start) > countBelow(ends, start - row.start + 1)) return true;
      if (missing !== 0) return false;
    }
    const least = index + Math.min(missing, 0);
    const most = row.mayLackStart ? index + Math.max(missing, 0) : index;
    return countBelow(columns, most + 1) > countBelow(columns, least);
  }

  /** The cell under "Value", or else the row's only other cell, if that comes after the name. */
  #valueBeside({ cells, filled, mayBeProse }: Row, name: number): Place | undefined {
    if (this.#valueColumn !== -1 && this.#valueColumn !== name) return cells[this.#valueColumn];
    if (filled !== 2 || mayBeProse) return undefined;
    return cells.find((cell) => !isEmpty(cell) && cell.start >= cells[name]!.end);
  }

  #isName(cell: Place): boolean {
    return cell.end - cell.start <= LONGEST_HEADING && this.#names.has(this.#headingOf(cell));
  }

  #isValueHeading(cell: Place): boolean {
    return cell.end - cell.start <= 2 * 'value'.length && /^value$/i.test(this.#headingOf(cell));
  }

  #isData(cell: Place): boolean {
    return cell.end - cell.start > LONGEST_HEADING || NO_HEADING.test(this.#headingOf(cell));
  }

  #isWords(cell: Place): boolean {
    return cell.end - cell.start <= LONGEST_HEADING && ONLY_WORDS.test(this.#headingOf(cell));
  }

  #headingOf(cell: Place): string {
    return this.#textOf(cell).replace(DECORATION, '').trim();
  }

  #textOf({ start, end }: Place): string {
    return this.#text.slice(start, end);
  }
}

function isAlike(row: Row, other: Row): boolean {
  return row.cells.length === other.cells.length && row.mayBeProse === other.mayBeProse;
}

/** Whether each of its cells starts or ends where a heading does. */
function linesUp(row: Row, header: Header): boolean {
  const edgesOf = ({ start, end }: Place, line: Row): number[] => [start - line.start, end - line.start];
  const edges = (header.edges ??= new Set(header.row.cells.flatMap((cell) => edgesOf(cell, header.row))));
  return row.cells.length > 1 && row.cells.every((cell) => edgesOf(cell, row).some((edge) => edges.has(edge)));
}
