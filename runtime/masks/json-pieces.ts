/** Where a text has JSON in it. */
import type { Finding } from './marks.ts';

export type Piece = [start: number, end: number];

/** Logs are full of brackets, and to fail at one is slow. So JSON has to look the part. */
const OPENS_JSON =
  /^\s*(?:"|\[\s*(?:[[\]]|(?:-?\d[\d.eE+-]*|null|true|false|NaN)\s*[,\]]))|\{\s*"|\[\s*(?:\[\s*)?[{"]/g;

export function nextJson(text: string, from: number): number | undefined {
  if (text.startsWith('\n{"', from)) return from + 1;
  OPENS_JSON.lastIndex = from;
  return OPENS_JSON.exec(text)?.index;
}

/** As JSON lines are. */
export function isAllJson(text: string, pieces: Piece[]): boolean {
  const isBlankUpTo = (start: number | undefined, index: number): boolean =>
    text.slice(pieces[index - 1]?.[1], start).trim() === '';
  return pieces.every(([start], index) => isBlankUpTo(start, index)) && isBlankUpTo(undefined, pieces.length);
}

/** The findings that do not lie inside a piece, whose own values have been masked. Both lists are in order. */
export function outside(pieces: Piece[], found: Finding[]): Finding[] {
  let next = 0;
  return found.filter(({ start, end }) => {
    while (next < pieces.length && pieces[next]![1] <= start) next++;
    const piece = pieces[next];
    return !piece || start <= piece[0] || end > piece[1];
  });
}
