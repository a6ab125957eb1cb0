import { isStopWord, nameTerm, rawNameTerm, termOf, wordsOf } from './terms.ts';

const MAX_QUERY_LENGTH = 2000;
const COMPOUND_IDENTIFIER = /[a-z\d]+(?:[-_.][a-z\d]+)+|[a-z]+[A-Z]\w*/g;

const WEIGHTS = { wholeName: 10, mentionedName: 2, word: 1, joinedWords: 0.5, otherVerb: 0.4 };

/** Interfaces name the same few operations with different verbs. */
const VERB_GROUPS = [
  'create make generate add new',
  'get fetch read retrieve',
  'search find query lookup',
  'write save store',
  'update edit modify change',
  'delete remove erase',
  'run execute',
  'start launch',
  'stop kill terminate cancel',
  'send post',
  'move rename',
  'copy duplicate clone',
].map((group) => group.split(' ').map(termOf));

export interface Query {
  /** The weight of each term. */
  terms: Map<string, number>;
  /** The words as they were written, any of which may be misspelt. */
  words: string[];
}

export function parseQuery(whole: string): Query {
  const text = whole.slice(0, MAX_QUERY_LENGTH);
  const terms = new Map<string, number>();
  const add = (term: string, weight: number): unknown => terms.set(term, Math.max(weight, terms.get(term) ?? 0));

  add(rawNameTerm(text), WEIGHTS.wholeName);
  add(nameTerm(text), WEIGHTS.wholeName);
  for (const [identifier] of text.matchAll(COMPOUND_IDENTIFIER)) add(nameTerm(identifier), WEIGHTS.mentionedName);
  const words = wordsOf(text).filter((word) => !isStopWord(word));
  for (const [index, word] of words.entries()) {
    const term = termOf(word);
    add(term, WEIGHTS.word);
    if (index > 0) add(termOf(words[index - 1] + word), WEIGHTS.joinedWords);
    for (const verb of VERB_GROUPS.find((group) => group.includes(term)) ?? []) add(verb, WEIGHTS.otherVerb);
  }
  return { terms, words: [...new Set(words)] };
}
