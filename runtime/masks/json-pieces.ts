/** Where a text has JSON in it. */
import { countBelow } from '../../base/count-below.ts';
import { ALL_CLUES, CLUE } from './clues.ts';
import { Edits } from './edits.ts';
import { inOrder } from './finders.ts';
import type { Finding } from './marks.ts';

/** It is whole if it is an array or an object that was read to its end. */
export type Piece = [start: number, end: number, isWhole: boolean];

const BARE = String.raw`(?:-?\d[\d.eE+-]*|null|true|false|NaN)`;
/** Logs are full of brackets, and to fail at one is slow. So JSON has to look the part. */
const OPENS_JSON = new RegExp(
  String.raw`^\s*(?:"|\[\s*(?:[[\]]|${BARE}\s*[,\]]))|\{\s*"|\[(?:\s*(?:\[\s*)?[{"]|(?:\[|(?<=\n\[))${BARE},)`,
  'g',
);

export function nextJson(text: string, from: number): number | undefined {
  if (text.startsWith('\n{"', from)) return from + 1;
  OPENS_JSON.lastIndex = from;
  return OPENS_JSON.exec(text)?.index;
}

/** What may be left to find. In JSON lines that is only a pattern, which can span them, or a table whose rows they are. */
export function cluesAround(text: string, pieces: Piece[]): number {
  if (!isAllJson(text, pieces)) return ALL_CLUES;
  return pieces.some(([start]) => text[start] === '[') ? CLUE.any | CLUE.table : CLUE.any;
}

function isAllJson(text: string, pieces: Piece[]): boolean {
  const isBlankUpTo = (start: number | undefined, index: number): boolean =>
    text.slice(pieces[index - 1]?.[1], start).trim() === '';
  return pieces.every(([start], index) => isBlankUpTo(start, index)) && isBlankUpTo(undefined, pieces.length);
}

/**
 * What `find` gives, but for what lies inside a piece or has its header there, since pieces have been masked. Read as
 * plain text, a key in one of a piece's strings can seem to have a value that runs on beyond it. Then the text is read
 * again without such pieces.
 */
export function findOutside(pieces: Piece[], text: string, find: (text: string) => Finding[]): Finding[] {
  if (pieces.length === 0) return find(text);
  const starts = pieces.map(([start]) => start);
  let runsOn = false;
  const outside = (found: Finding[]): Finding[] => {
    let next = 0;
    return found.filter((finding) => {
      const { start, end, kind, headerStart, rowStart } = finding;
      const around = headerStart === undefined ? undefined : pieces[countBelow(starts, headerStart) - 1];
      if (around?.[2] && headerStart! < around[1]) return false;
      while (next < pieces.length && pieces[next]![1] <= start) next++;
      const piece = pieces[next];
      if (!piece || start <= piece[0]) return true;
      if (rowStart === piece[0]) {
        // The piece is one row, and its header is in another.
        finding.isBare = piece[2] && text[start - 1] !== '"';
        return true;
      }
      runsOn ||= end > piece[1] && piece[2] && kind === 'field';
      return end > piece[1];
    });
  };
  const found = outside(find(text));
  if (!runsOn) return found;
  const isOfKey = ({ kind, headerStart }: Finding): boolean => kind === 'field' && headerStart === undefined;
  const ofKeys = outside(find(blanked(text, pieces))).filter(isOfKey);
  return [...found.filter((finding) => !isOfKey(finding)), ...ofKeys].sort(inOrder);
}

function blanked(text: string, pieces: Piece[]): string {
  const edits = new Edits();
  for (const [start, end, isWhole] of pieces) if (isWhole) edits.add(start + 1, end - 1, 'x'.repeat(end - start - 2));
  return edits.appliedTo(text);
}
