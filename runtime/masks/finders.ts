/** Finds what a mask hides in a text that is not read as JSON. */
import { CLUE, cluesIn } from './clues.ts';
import { findCards, findEmails } from './detectors.ts';
import { findBehindEscapes } from './encodings.ts';
import { findByKeys, findInTables } from './fields.ts';
import type { Finding } from './marks.ts';
import type { Names } from './names.ts';

export interface Finder {
  /** A text without this clue has nothing for it. */
  clue: number;
  find(text: string, found: Finding[]): void;
}

export const DETECTORS = { email: { clue: CLUE.email, find: findEmails }, card: { clue: CLUE.card, find: findCards } };

export function finderOf(pattern: string): Finder {
  const expression = new RegExp(pattern, 'gu');
  function find(text: string, found: Finding[]): void {
    expression.lastIndex = 0;
    if (!expression.test(text)) return;
    expression.lastIndex = 0;
    for (const { 0: value, index: start } of text.matchAll(expression)) {
      if (value !== '') found.push({ start, end: start + value.length, kind: 'pattern' });
    }
  }
  return { clue: CLUE.any, find };
}

export function findersOf(names: Names): Finder[] {
  return [
    { clue: CLUE.field, find: (text, found) => findByKeys(text, names, found) },
    { clue: CLUE.table, find: (text, found) => findInTables(text, names, found) },
  ];
}

export function findWith(finders: Finder[], text: string, clues = cluesIn(text)): Finding[] {
  const found: Finding[] = [];
  for (const finder of finders) if (clues & finder.clue) finder.find(text, found);
  return found.length > 1 ? found.sort(inOrder) : found;
}

export function findInPlain(finders: Finder[], text: string): Finding[] {
  if (finders.length === 0) return [];
  const found = findWith(finders, text);
  // In a table that has lines of its own, an escape ends neither a cell nor a row.
  const behind = text.includes('\n') ? finders.filter(({ clue }) => clue !== CLUE.table) : finders;
  const escaped = findBehindEscapes(text, (plain) => findWith(behind, plain));
  if (escaped.length === 0) return found;
  // In `\nbob@example.com` the address starts after the escape.
  const byEnd = new Map(escaped.map((finding) => [finding.end, finding.kind]));
  const others = found.filter(({ end, kind }) => kind !== 'email' || byEnd.get(end) !== kind);
  return [...escaped, ...others].sort(inOrder);
}

export function inOrder(a: Finding, b: Finding): number {
  return a.start - b.start || b.end - a.end;
}
