/** A row of a table in a text, whatever its layout. */
import type { Place } from './field-values.ts';

export interface Row extends Place {
  /** Without the space and the quotes around each. A row with none stands between tables. */
  cells: Place[];
  /** How many of them are not empty. */
  filled: number;
  /** Its delimiter is one that prose has too, and a space follows the first. */
  mayBeProse: boolean;
  /** Its edges are marked, so it is a row however few its cells. */
  isWhole: boolean;
  /** If it is short, the cells that it lacks may be its first ones. */
  mayLackStart: boolean;
  /** What the layout itself says of it. A `record` has a name at its side. A header may be `underlined`. */
  role: 'header' | 'record' | 'underlined' | undefined;
}

export function rowOf(start: number, end: number, cells: Place[], mayBeProse = false): Row {
  let filled = 0;
  for (const cell of cells) if (!isEmpty(cell)) filled++;
  return { start, end, cells, filled, mayBeProse, isWhole: false, mayLackStart: false, role: undefined };
}

export function trimmed(text: string, from: number, to: number): Place {
  let [start, end] = [from, to];
  while (start < end && isSpace(text.charCodeAt(start))) start++;
  while (start < end && isSpace(text.charCodeAt(end - 1))) end--;
  return { start, end };
}

export function isEmpty({ start, end }: Place): boolean {
  return start >= end;
}

function isSpace(code: number): boolean {
  return code === 0x20 || (code >= 0x09 && code <= 0x0d);
}
