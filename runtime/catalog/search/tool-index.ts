import type { Catalog, ServerEntry, ServerTool, View } from '../catalog.ts';
import { Names } from '../names.ts';
import { documentOf, type ToolDocument } from './document.ts';
import { parseQuery } from './query.ts';
import { Ranking } from './ranking.ts';
import { TermIndex } from './term-index.ts';

export interface Matches {
  hits: ServerTool[];
  /** How many there are in all. */
  total: number;
  /** How many things the query asks for. */
  steps: number;
}

/** One index for all callers, brought up to date by the search that finds it behind. */
export class ToolIndex {
  readonly #catalog: Catalog;
  readonly #index = new TermIndex();
  readonly #indexed = new Map<string, { entry: ServerEntry; documents: ToolDocument[] }>();
  /** Each definition that any user has, by server and digest, with how many of their entries have it. */
  readonly #ofUsers = new Map<string, { document: ToolDocument; entries: number }>();
  readonly #userEntries = new Map<ServerEntry, string[]>();

  constructor(catalog: Catalog) {
    this.#catalog = catalog;
  }

  /** The best `count` of the view's tools that match. `server` is a raw name. */
  search(view: View, query: string, count: number, server?: string): Matches {
    this.#update();
    for (const alias of this.#catalog.users.aliases) this.#addUserEntry(view.entry(alias));
    const isVisible = (document: ToolDocument): boolean =>
      (server === undefined || document.server === server) &&
      view.find(document.server, document.name) !== undefined &&
      // Another user may have a tool of the same name that says something else.
      (document.digest === undefined || document.digest === view.entry(document.server)!.digests?.get(document.name));
    const parsed = parseQuery(query);
    const ranking = new Ranking(this.#index, parsed, isVisible);
    const hits = ranking
      .top(count)
      .map((found) => ({ server: found.server, tool: view.find(found.server, found.name)! }));
    return { hits, total: ranking.size, steps: parsed.steps.length };
  }

  /** Users' lists are indexed when one of them searches. What a server says of itself may be one user's, so it is left out. */
  #addUserEntry(entry: ServerEntry | undefined): void {
    if (!entry || entry.forwardedIdentity || this.#userEntries.has(entry)) return;
    const keys = entry.tools.map((tool) => {
      const digest = entry.digests!.get(tool.name)!;
      const key = digest + entry.alias;
      if (!this.#ofUsers.has(key)) {
        const document = { ...documentOf(this.#indexed.get(entry.alias)!.entry, tool), digest };
        this.#ofUsers.set(key, { document, entries: 0 });
        this.#index.add(document);
      }
      this.#ofUsers.get(key)!.entries++;
      return key;
    });
    this.#userEntries.set(entry, keys);
  }

  #dropUnusedUserEntries(): void {
    for (const [entry, keys] of this.#userEntries) {
      if (this.#catalog.users.has(entry)) continue;
      this.#userEntries.delete(entry);
      for (const key of keys) {
        const indexed = this.#ofUsers.get(key)!;
        if (--indexed.entries > 0) continue;
        this.#ofUsers.delete(key);
        this.#index.remove(indexed.document);
      }
    }
  }

  /** Indexes again only the servers that changed. */
  #update(): void {
    this.#dropUnusedUserEntries();
    const entries = new Map(this.#catalog.entries().map((entry) => [entry.alias, entry]));
    for (const [alias, { entry, documents }] of this.#indexed) {
      const current = entries.get(alias);
      if (current?.tools === entry.tools && current.description === entry.description) continue;
      this.#indexed.delete(alias);
      for (const document of documents) this.#index.remove(document);
    }
    for (const [alias, entry] of entries) {
      if (this.#indexed.has(alias)) continue;
      const documents: ToolDocument[] = [];
      this.#indexed.set(alias, { entry, documents });
      for (const tool of new Names(entry.tools, ({ name }) => name).items) {
        const document = documentOf(entry, tool);
        documents.push(document);
        this.#index.add(document);
      }
    }
  }
}
