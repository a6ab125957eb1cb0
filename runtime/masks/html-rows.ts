/** The rows of the tables in a text that need not be HTML as a whole. */
import type { Place } from './field-values.ts';
import { rowOf, trimmed, type Row } from './table-rows.ts';

const TAG = /<(\/)?t(?:(able)|(r)|(h)|d)(\s[^<>]*)?>/gi;
const COLSPAN = /\scolspan=["']?(\d+)/i;
const MAX_COLSPAN = 16;

interface OpenCell {
  start: number;
  columns: number;
  isHeading: boolean;
}

class Table {
  /** Those that have ended and are not yet taken. */
  readonly rows: Row[] = [];
  cell?: OpenCell;
  #cells: Place[] = [];
  #role: Row['role'];

  endCell(text: string, end: number): void {
    if (!this.cell) return;
    const { start, columns, isHeading } = this.cell;
    if (this.#cells.length === 0) this.#role = isHeading ? 'header' : undefined;
    else if (this.#role === 'header' && !isHeading) this.#role = 'record';
    const place = trimmed(text, start, end);
    for (let column = 0; column < columns; column++) this.#cells.push(place);
    this.cell = undefined;
  }

  endRow(): void {
    const cells = this.#cells;
    if (cells.length === 0) return;
    const row = rowOf(cells[0]!.start, cells.at(-1)!.end, cells);
    row.isWhole = true;
    // A cell may reach down into it from the row above.
    row.mayLackStart = true;
    row.role = this.#role;
    this.rows.push(row);
    this.#cells = [];
  }

  end(text: string, end: number): Row[] {
    this.endCell(text, end);
    this.endRow();
    return [...this.rows, rowOf(end, end, [])];
  }
}

/** End tags may be left out. A table inside a cell is part of that cell, and its own rows come after all others. */
export function* htmlRows(text: string): Iterable<Row> {
  const around: Table[] = [];
  const inner: Row[][] = [];
  let table = new Table();
  TAG.lastIndex = 0;
  for (let tag; (tag = TAG.exec(text));) {
    const { 1: isEnd, 2: isTable, 3: isRow, 4: heading, 5: attributes, index } = tag;
    if (isTable && !isEnd && table.cell) {
      around.push(table);
      table = new Table();
    } else if (isTable) {
      if (around.length > 0) inner.push(table.end(text, index));
      else yield* table.end(text, index);
      table = (isEnd && around.pop()) || new Table();
    } else {
      table.endCell(text, index);
      if (isRow) table.endRow();
      else if (!isEnd) table.cell = { start: TAG.lastIndex, columns: columnsOf(attributes), isHeading: !!heading };
      if (around.length === 0 && table.rows.length > 0) yield table.rows.pop()!;
    }
  }
  for (const each of [...around, table]) yield* each.end(text, text.length);
  yield* inner.flat();
}

function columnsOf(attributes: string | undefined): number {
  return Math.min(Number(attributes && COLSPAN.exec(attributes)?.[1]) || 1, MAX_COLSPAN);
}
