import type { ToolDocument } from './document.ts';
import type { Query } from './query.ts';
import type { TermIndex } from './term-index.ts';
import { termOf } from './terms.ts';

/** Terms are looked up from the rarest, and those left after this many matches would hardly change the order. */
const MAX_MATCHES = 5000;

const MAX_CORRECTED_WORDS = 4;
const MAX_CORRECTIONS = 8;
const CORRECTION_WEIGHT = 0.4;
const ONE_EDIT_LENGTH = 4;
const TWO_EDITS_LENGTH = 8;

/** In a longer query an unknown word is mostly a name, and the other words carry the meaning. */
const MAX_WORDS_FOR_TWO_EDITS = 4;

/** A task tends to need several tools of one server, so each gains this share of its server's best score. */
const SERVER_SHARE = 0.25;

interface Scored {
  document: ToolDocument;
  score: number;
}

/** One search: every visible tool that matches, with its score. */
export class Ranking {
  readonly #index: TermIndex;
  readonly #isVisible: (document: ToolDocument) => boolean;
  readonly #scored = new Map<ToolDocument, Scored>();
  #matches = 0;

  constructor(index: TermIndex, query: Query, isVisible: (document: ToolDocument) => boolean) {
    this.#index = index;
    this.#isVisible = isVisible;
    // Only visible tools make a word known, or the lack of a correction would give a hidden one away.
    const known = new Set<string>();
    for (const { term, weight } of rarestFirst(index, query)) if (this.#lookUp(term, weight)) known.add(term);
    const unknown = query.words.filter((word) => !known.has(termOf(word)) && !/^\d+$/.test(word));
    const maxEdits = query.words.length <= MAX_WORDS_FOR_TWO_EDITS ? 2 : 1;
    for (const word of unknown.slice(0, MAX_CORRECTED_WORDS)) this.#correct(word, maxEdits);
    this.#favourServers();
  }

  get size(): number {
    return this.#scored.size;
  }

  /** Best first. Ties go by name, so that every replica gives the same pages. */
  top(count: number): ToolDocument[] {
    const all = [...this.#scored.values()];
    const least = new Float64Array(all.map(({ score }) => score)).sort().at(-count) ?? 0;
    return all
      .filter(({ score }) => score >= least)
      .sort((a, b) => b.score - a.score || (precedes(a.document, b.document) ? -1 : 1))
      .slice(0, count)
      .map(({ document }) => document);
  }

  /** Whether a visible tool has the term. */
  #lookUp(term: string, weight: number): boolean {
    const before = this.#matches;
    if (before >= MAX_MATCHES) return false;
    this.#index.forEachMatch(term, (document, score) => {
      const scored = this.#scored.get(document);
      if (scored) scored.score += weight * score;
      else if (this.#isVisible(document)) this.#scored.set(document, { document, score: weight * score });
      else return;
      this.#matches++;
    });
    return this.#matches > before;
  }

  /** Takes the first kind of slip that explains the word. */
  #correct(word: string, maxEdits: number): void {
    if (this.#matches >= MAX_MATCHES) return;
    for (const terms of corrections(this.#index, word, maxEdits)) {
      let found = 0;
      for (const term of terms) if (found < MAX_CORRECTIONS && this.#lookUp(term, CORRECTION_WEIGHT)) found++;
      if (found > 0) return;
    }
  }

  #favourServers(): void {
    const best = new Map<string, number>();
    for (const { document, score } of this.#scored.values()) {
      if (score > (best.get(document.server) ?? 0)) best.set(document.server, score);
    }
    for (const scored of this.#scored.values()) scored.score += SERVER_SHARE * best.get(scored.document.server)!;
  }
}

/** What a word may have been meant as, by kind of slip, from the likeliest. */
function* corrections(index: TermIndex, word: string, maxEdits: number): Generator<string[]> {
  const term = termOf(word);
  // Two Latin letters begin too many words, but one Chinese character is a word already.
  const completions = Buffer.byteLength(word) > 2 ? index.termsStarting(term) : [];
  if (word.length < ONE_EDIT_LENGTH) return yield completions;
  yield transpositionsOf(word).map(termOf);
  yield [...new Set([...index.termsWithin(1, term), ...completions])];
  if (maxEdits > 1 && word.length >= TWO_EDITS_LENGTH) yield index.termsWithin(maxEdits, term);
}

/** Exchanging two neighbouring letters is the commonest slip, and edit distance counts it as two. */
function transpositionsOf(word: string): string[] {
  return Array.from(word.slice(1), (next, at) => word.slice(0, at) + next + word[at] + word.slice(at + 2));
}

function rarestFirst(index: TermIndex, { terms }: Query): Array<{ term: string; weight: number }> {
  return [...terms]
    .map(([term, weight]) => ({ term, weight, cost: index.frequency(term) / weight }))
    .filter(({ cost }) => cost > 0)
    .sort((a, b) => a.cost - b.cost);
}

function precedes(a: ToolDocument, b: ToolDocument): boolean {
  return a.server === b.server ? a.name < b.name : a.server < b.server;
}
