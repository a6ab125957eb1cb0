import type { Caller } from '../../../api/caller.ts';
import type { Failure } from '../../../api/failure.ts';
import type { Chore } from '../../../base/chore.ts';
import type { Catalog, View } from '../catalog.ts';
import { LEARN, type Shapes } from '../shapes/learning.ts';
import { listing, search, searchPage, type VisibleTools } from './pages.ts';
import type { ScriptSearch, SearchRequest } from './request.ts';

/** What these chores need of a worker. */
export interface CatalogContext {
  replica: { catalog: Catalog; view(caller: Caller, via: 'script', servers?: string[]): View };
}

/** Who is looking. */
export interface Viewer {
  caller: Caller;
  servers?: string[];
}

type Input<More> = Viewer & { shapes: Shapes } & More;

function visibleTools({ caller, servers, shapes }: Input<unknown>, { replica }: CatalogContext): VisibleTools {
  const view = replica.view(caller, 'script', servers);
  return { catalog: replica.catalog, view, shapes };
}

export const SEARCH_PAGE: Chore<Input<{ request: SearchRequest }>, string | Failure, CatalogContext> = {
  name: 'search for a page',
  run: (input, context) => searchPage(visibleTools(input, context), input.request),
};

/** Gives the hits, or their page, as JSON. */
export const SEARCH: Chore<Input<{ request: ScriptSearch }>, string | Failure, CatalogContext> = {
  name: 'search for a script',
  async run(input, context) {
    const found = await (input.request.text ? searchPage : search)(visibleTools(input, context), input.request);
    return typeof found === 'string' || Array.isArray(found) ? JSON.stringify(found) : found;
  },
};

export const LISTING: Chore<Input<{ budgetBytes: number }>, string, CatalogContext> = {
  name: 'list declarations',
  run: (input, context) => listing(visibleTools(input, context), input.budgetBytes),
};

export const DISCOVERY_CHORES = [SEARCH_PAGE, SEARCH, LISTING, LEARN];
