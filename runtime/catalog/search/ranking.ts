import type { SearchOptions } from 'minisearch';
import type { ToolDocument } from './document.ts';
import { transpositionsOf, type Query } from './query.ts';
import type { TermIndex } from './term-index.ts';
import { termOf } from './terms.ts';

/** Terms are looked up from the rarest, and those left when this many matches are in would hardly change the order. */
const MAX_MATCHES = 3000;

const MAX_CORRECTED_WORDS = 4;
const MIN_CORRECTED_LENGTH = 4;
const TWO_EDITS_LENGTH = 8;
const TRANSPOSITION_WEIGHT = 0.5;

/** A task tends to need several tools of one server, so each gains this share of its server's best score. */
const SERVER_SHARE = 0.25;

/** The visible tools that match, best first. */
export function rank(index: TermIndex, query: Query, isVisible: (document: ToolDocument) => boolean): ToolDocument[] {
  const scores = new Map<ToolDocument, number>();
  const boostDocument = (document: ToolDocument): number => (isVisible(document) ? 1 : 0);
  const lookUp = (term: string, weight: number, options?: SearchOptions): number => {
    const matches = index.search(term, { ...options, boostDocument });
    for (const { id, score } of matches) scores.set(id, (scores.get(id) ?? 0) + weight * score);
    return matches.length;
  };

  // Only visible tools make a word known, or the lack of a correction would give a hidden one away.
  const known = new Set<string>();
  let matches = 0;
  for (const [term, weight] of rarestFirst(index, query)) {
    const count = matches < MAX_MATCHES ? lookUp(term, weight) : 1;
    if (count > 0) known.add(term);
    matches += count;
  }

  const unknown = query.words.filter((word) => !known.has(termOf(word)) && !/^\d+$/.test(word));
  for (const word of unknown.slice(0, MAX_CORRECTED_WORDS)) {
    const correctable = word.length >= MIN_CORRECTED_LENGTH;
    const swapped = correctable ? transpositionsOf(word).filter((term) => index.frequency(term) > 0) : [];
    if (swapped.some((term) => lookUp(term, TRANSPOSITION_WEIGHT) > 0)) continue;
    const fuzzy = correctable && (word.length >= TWO_EDITS_LENGTH ? 2 : 1);
    // Two Latin letters begin too many words, but one Chinese character is a word already.
    lookUp(termOf(word), 1, { fuzzy, prefix: Buffer.byteLength(word) > 2 });
  }
  return ordered(scores);
}

function rarestFirst(index: TermIndex, { terms }: Query): Array<[string, number]> {
  return [...terms]
    .map((entry) => ({ entry, cost: index.frequency(entry[0]) / entry[1] }))
    .filter(({ cost }) => cost > 0)
    .sort((a, b) => a.cost - b.cost)
    .map(({ entry }) => entry);
}

/** Ties go by name, so that every replica gives the same pages. */
function ordered(scores: Map<ToolDocument, number>): ToolDocument[] {
  const best = new Map<string, number>();
  for (const [{ server }, score] of scores) best.set(server, Math.max(score, best.get(server) ?? 0));
  return [...scores]
    .map(([document, score]) => ({ document, score: score + SERVER_SHARE * best.get(document.server)! }))
    .sort((a, b) => b.score - a.score || (precedes(a.document, b.document) ? -1 : 1))
    .map(({ document }) => document);
}

function precedes(a: ToolDocument, b: ToolDocument): boolean {
  return a.server === b.server ? a.name < b.name : a.server < b.server;
}
