import MiniSearch from 'minisearch';
import type { ToolDocument } from './document.ts';

/** BM25 over tool documents, one term at a time. A document is its own id. */
export class TermIndex extends MiniSearch<ToolDocument> {
  constructor() {
    super({
      fields: ['headline', 'details'],
      extractField: (document, field) => (field === 'id' ? document : document[field as keyof ToolDocument]),
      tokenize: (terms) => terms.split(' '),
      processTerm: (term) => term,
      searchOptions: { boost: { details: 0.3 }, bm25: { k: 1.5, b: 0.6, d: 0 } },
    });
  }

  /** In how many fields a term occurs, which is what searching for it costs. */
  frequency(term: string): number {
    let count = 0;
    for (const documents of this._index.get(term)?.values() ?? []) count += documents.size;
    return count;
  }
}
