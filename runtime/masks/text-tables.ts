/**
 * The cells of a text's tables that hold a field's values: those below its name, and the second of two. Nothing marks
 * where a table starts or ends, so where that is in doubt, it goes on.
 */
import { countBelow } from '../../base/count-below.ts';
import type { Place } from './field-values.ts';
import { isEmpty, type Layout, type Row } from './table-layouts.ts';

const LONGEST_HEADING = 512;
/** What may stand around a heading's words: tags, a terminal's colours, emphasis and quotes. */
// oxlint-disable-next-line no-control-regex -- a colour starts with one
const DECORATION = /<[^<>]*>|\x1b\[[\d;]*m|&nbsp;|[*`"':]|^_+|_+$/g;
export const ONLY_WORDS = /^[\p{L}\s_.()-]*$/u;

interface Header {
  row: Row;
  /** The indexes of the cells that name a field. */
  columns: number[];
  /** Where those start and end, from the start of the line. */
  starts: number[];
  ends: number[];
}

export class TextTables {
  readonly #text: string;
  readonly #layout: Layout;
  readonly #isField: (name: string) => boolean;
  readonly #take: (cell: Place) => void;
  /** A row among a table's own may be a new header or not, so it counts beside the first. */
  #headers: Header[] = [];
  /** Lines that are no rows have come since the table's last row. */
  #isInterrupted = false;

  constructor(text: string, layout: Layout, isField: (name: string) => boolean, take: (cell: Place) => void) {
    this.#text = text;
    this.#layout = layout;
    this.#isField = isField;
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
    const { cells } = row;
    if (this.#isBetweenRows(row)) return this.#interrupt(row);
    if (this.#isInterrupted) this.#resume(row, above);
    const header = above && this.#follows(row, above) ? undefined : this.#asHeader(row, below);
    if (!this.#isInterrupted || row.mayLackStart) {
      for (const each of this.#headers) {
        for (let index = 0; index < cells.length; index++) {
          if (this.#isBelow(each, row, index) && !(header && this.#names(cells[index]!))) this.#take(cells[index]!);
        }
      }
    }
    const value = this.#pairedValue(row);
    if (value && !(header && below && isAlike(row, below) && this.#isWords(value))) this.#take(value);
    if (!header) return;
    this.#headers = this.#isInterrupted ? [header] : [...this.#headers.slice(0, 1), header];
    this.#isInterrupted = false;
  }

  /** An aligned row may have run together, and one of HTML has edges however few its cells. */
  #isBetweenRows({ cells, mayLackStart }: Row): boolean {
    return cells.length < (this.#layout.isAligned || mayLackStart ? 1 : 2);
  }

  #interrupt({ cells, filled }: Row): void {
    this.#isInterrupted = true;
    const [first] = this.#headers;
    if (first && (cells.length === 0 || (filled === 0 && first.row.mayBeProse))) this.#headers = [];
  }

  /** After a blank line or a line break in a cell, the table goes on with a row that is like its header, but is none. */
  #resume(row: Row, above: Row | undefined): void {
    const header = this.#headers.at(-1)?.row;
    if (!header) return;
    const isLikeHeader = isAlike(header, row);
    const isAfterRows = above !== undefined && above.start > header.end + 3;
    if (row.isSetOff || (isLikeHeader && isAfterRows && row.cells.every((cell) => this.#isWords(cell))))
      this.#headers = [];
    else if (isLikeHeader) this.#isInterrupted = false;
  }

  /** Whether the line above is of the same table, and more than its title. */
  #follows(row: Row, above: Row): boolean {
    if (!isAlike(row, above) || this.#text[above.cells.at(-1)!.end - 1] === ':') return false;
    if (row.cells.length === 1) return /^\w+$/.test(this.#textOf(above.cells[0]!));
    return above.filled === row.filled || (above.filled > 1 && 2 * above.filled > row.filled);
  }

  #asHeader(row: Row, below: Row | undefined): Header | undefined {
    const { cells, start } = row;
    // With a colon, a name is the key of what stands beside it.
    const columns = cells.flatMap((cell, index) =>
      this.#names(cell) && !this.#textOf(cell).includes(':') ? index : [],
    );
    if (columns.length === 0 || this.#isForeign(row)) return undefined;
    if (row.mayBeProse && below?.cells.length !== cells.length) return undefined;
    const [starts, ends] = (['start', 'end'] as const).map((edge) => columns.map((at) => cells[at]![edge] - start));
    return { row, columns, starts: starts!, ends: ends! };
  }

  /** In a row with too many cells or too few, that is each one which could be. */
  #isBelow({ row: { cells: headings }, columns, starts, ends }: Header, row: Row, index: number): boolean {
    const missing = headings.length - row.cells.length;
    if (this.#layout.isAligned) {
      const { start, end } = row.cells[index]!;
      if (countBelow(starts, end - row.start) > countBelow(ends, start - row.start + 1)) return true;
      if (missing !== 0) return false;
    }
    const [least, most] = [index + Math.min(missing, 0), index + (row.mayLackStart ? Math.max(missing, 0) : 0)];
    return countBelow(columns, most + 1) > countBelow(columns, least);
  }

  /** Of a row that is a field's name and one more cell. */
  #pairedValue(row: Row): Place | undefined {
    if (row.cells.length > 4 || row.filled !== 2 || row.mayBeProse) return undefined;
    const [name, value] = row.cells.filter((cell) => !isEmpty(cell));
    return name!.end <= value!.start && this.#names(name!) && !this.#isForeign(row) ? value : undefined;
  }

  #isForeign(row: Row): boolean {
    return this.#layout.foreign?.test(this.#textOf(row)) ?? false;
  }

  #names(cell: Place): boolean {
    return cell.end - cell.start <= LONGEST_HEADING && this.#isField(this.#headingOf(cell));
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
