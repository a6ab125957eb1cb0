/** What a model is shown of the tools. Its cost depends on the caller's query and on upstreams' schemas, so it runs on workers. */
import type { Failure } from '../../../api/failure.ts';
import { unavailableServer, type Catalog, type ServerEntry, type ServerTool, type View } from '../catalog.ts';
import { bareSignature, descriptionOf, documentedSignature, signature } from '../declarations.ts';
import { effectOf, type Effect } from '../effect.ts';
import type { Matches, ToolIndex } from '../search/tool-index.ts';
import { inferredSchema, type Shapes } from '../shapes/learning.ts';
import { TypeNames } from '../type-names.ts';
import { briefLine } from './brief.ts';
import { connectionNotes, serverList, unlistedNote } from './descriptions.ts';
import { nameList } from './name-list.ts';
import { namedTools } from './named-tools.ts';
import type { SearchRequest } from './request.ts';

const PAGE_BYTES = 8000;
/** Signatures that were asked for by name are all wanted, so they have this much beside a page of lines. */
const NAMED_BYTES = 16_000;
/** A listing that is no longer than this is given in full, which saves asking again. */
const SHORT_LISTING_BYTES = 3000;
/** How many hits have their signatures: one for each step of the query, within these bounds, and this much room each. */
const SIGNATURES = { least: 3, most: 5, bytesEach: 700 };
const DEFAULT_LIMIT = 10;
const MAX_SCRIPT_LIMIT = 200;

/** The ways to list every tool, fullest first. Types alone are enough for most calls, and so save a search. */
const LISTINGS = [
  { heading: 'All tools:', print: documentedSignature },
  { heading: 'All tools. Where a name and types leave doubt, get the description by `names`:', print: bareSignature },
];

/** What one caller can see, and has learned of the tools' results. */
export interface VisibleTools {
  catalog: Catalog;
  view: View;
  shapes: Shapes;
}

interface SearchResult {
  server: string;
  name: string;
  description: string;
  signature: string;
  effect: Effect;
}

const indexes = new WeakMap<Catalog, ToolIndex>();

/** The text of `search_tools`: declarations of the best hits, a line for each other, and how to get the next page. */
export async function searchPage(visible: VisibleTools, request: SearchRequest): Promise<string | Failure> {
  const { query, names, server, limit = defaultLimit(query), offset = 0 } = request;
  if (names?.length) return namedPage(visible, names, request);
  const found = await find(visible, query, offset + Math.max(1, limit), server);
  if ('code' in found) return found;
  const { hits, total } = found;
  if (total === 0) return noMatch(visible.view);
  if (offset >= total) return `// The matches end at ${total}. Use a lower offset.`;

  const declarations = offset === 0 ? leadingDeclarations(found, visible.shapes) : [];
  const lines = linesOf(hits.slice(offset + declarations.length), declarations, PAGE_BYTES);
  const end = offset + declarations.length + lines.length;
  const more = end < total ? ` For more, search again with offset: ${end}.` : '';
  const toConnect = offset === 0 && !server ? connectionNotes(visible.view.servers()) : [];
  return pageOf(declarations, lines, [`Tools ${offset + 1}-${end} of ${total}.${more}`, ...toConnect]);
}

/** `mcp.search` in a script. A wrong name fails, since a script would take the nearest tool for the one that it named. */
export async function search(visible: VisibleTools, request: SearchRequest): Promise<SearchResult[] | Failure> {
  const { query, names, server, limit = defaultLimit(query), offset = 0 } = request;
  const resultOf = (hit: ServerTool): SearchResult => ({
    server: hit.server,
    name: hit.tool.name,
    description: descriptionOf(hit.tool),
    signature: signature(hit.server, hit.tool, { inferred: inferredSchema(visible.shapes, hit) }),
    effect: effectOf(hit.tool),
  });
  if (names?.length) {
    const { hits, misses } = namedTools(visible.view, names, server);
    if (misses.length > 0) {
      return { code: 'unknown_tool', message: [...misses, ...connectionNotes(visible.view.servers())].join(' ') };
    }
    return hits.slice(0, MAX_SCRIPT_LIMIT).map(resultOf);
  }
  const found = await find(visible, query, offset + Math.min(limit, MAX_SCRIPT_LIMIT), server);
  if ('code' in found) return found;
  // An empty list has no place to say that the tool may be on a server that is not connected yet.
  const unconnected = found.total === 0 && !server && visible.view.servers().find(({ refusal }) => refusal?.url);
  if (unconnected) return { code: 'connection_required', message: noMatch(visible.view).replaceAll(/^\/\/ /gm, '') };
  return found.hits.slice(offset).map(resultOf);
}

/** The part of a script tool's description that lists the tools. */
export function listing({ view, shapes }: VisibleTools, budgetBytes: number): string {
  const servers = view.servers();
  const hits = allTools(servers);
  const note = unlistedNote(servers);
  if (hits.length === 0) return ['No tools are available to you now.', ...note].join('\n');
  for (const { heading, print } of LISTINGS) {
    // Learned shapes must not be what pushes the declarations out.
    for (const shown of [shapes, new Map()]) {
      const declarations = declarationsOf(hits, shown, budgetBytes, 0, print);
      if (declarations.length === hits.length) return [heading, ...declarations, ...note].join('\n');
    }
  }
  return [nameList(servers, budgetBytes), ...connectionNotes(servers)].join('\n');
}

/** A query beside the names adds only lines, since a model that fills in every argument did not mean to search. */
async function namedPage(visible: VisibleTools, names: string[], request: SearchRequest): Promise<string | Failure> {
  const { query, server, limit = DEFAULT_LIMIT } = request;
  const { hits, misses } = namedTools(visible.view, names, server);
  const found = await find(visible, query, query.trim() ? limit : 0, server);
  if ('code' in found && hits.length === 0) return found;
  const others = 'code' in found ? [] : found.hits.filter(({ tool }) => !hits.some((hit) => hit.tool === tool));

  const declarations = declarationsOf(hits, visible.shapes, NAMED_BYTES, 1);
  const lines = linesOf([...hits.slice(declarations.length), ...others], declarations, NAMED_BYTES + PAGE_BYTES);
  const left = hits.length - declarations.length - lines.length;
  const notes = misses.length > 0 ? [...misses, ...connectionNotes(visible.view.servers())] : [];
  if (left > 0) notes.push(`${left} more did not fit. Ask for fewer at once.`);
  return pageOf(declarations, lines, notes) || noMatch(visible.view);
}

/** The hits of a first page that are shown in full. */
function leadingDeclarations({ hits, steps }: Matches, shapes: Shapes): string[] {
  if (steps === 0) {
    const all = declarationsOf(hits, shapes, SHORT_LISTING_BYTES, 1);
    return all.length === hits.length ? all : [];
  }
  const count = Math.min(Math.max(steps, SIGNATURES.least), SIGNATURES.most);
  return declarationsOf(hits.slice(0, count), shapes, count * SIGNATURES.bytesEach, 1);
}

async function find(
  { catalog, view }: VisibleTools,
  query: string,
  count: number,
  server?: string,
): Promise<Matches | Failure> {
  const alias = server ? view.spell(server) : undefined;
  if (server && alias === undefined) return view.unknownServer(server);
  const servers = view.servers().filter((entry) => alias === undefined || entry.alias === alias);
  const only = alias === undefined ? undefined : servers[0];
  if (only?.unavailable !== undefined && only.tools.length === 0) return unavailableServer(only);
  if (!query.trim()) {
    const all = allTools(servers);
    return { hits: all.slice(0, count), total: all.length, steps: 0 };
  }
  if (!indexes.has(catalog)) indexes.set(catalog, new (await import('../search/tool-index.ts')).ToolIndex(catalog));
  return indexes.get(catalog)!.search(view, query, count, alias);
}

/** The first declarations that fit in `maxBytes`, but no fewer than `least`. */
function declarationsOf(
  hits: ServerTool[],
  shapes: Shapes,
  maxBytes: number,
  least: number,
  print = documentedSignature,
): string[] {
  const names = new TypeNames();
  const declarations: string[] = [];
  let bytes = 0;
  for (const hit of hits) {
    const declaration = print(hit.server, hit.tool, { names, inferred: inferredSchema(shapes, hit) });
    bytes += Buffer.byteLength(declaration) + 2;
    if (bytes > maxBytes && declarations.length >= least) break;
    declarations.push(declaration);
  }
  return declarations;
}

/** The first lines that fit in a page beside `declarations`. A page is never left empty. */
function linesOf(hits: ServerTool[], declarations: string[], pageBytes: number): string[] {
  const lines: string[] = [];
  let bytes = Buffer.byteLength(declarations.join('\n\n'));
  for (const hit of hits) {
    const line = briefLine(hit);
    bytes += Buffer.byteLength(line) + 1;
    if (bytes > pageBytes && declarations.length + lines.length > 0) break;
    lines.push(line);
  }
  return lines;
}

function pageOf(declarations: string[], lines: string[], notes: string[]): string {
  const brief = lines.length > 0 ? ['// In brief. For signatures, search with names: ["server.tool"].', ...lines] : [];
  const comments = notes.map((note) => `// ${note}`);
  return [...declarations, brief.join('\n'), comments.join('\n')].filter(Boolean).join('\n\n');
}

/** A listing is wanted whole, and of a ranking only the top. */
function defaultLimit(query: string): number {
  return query.trim() ? DEFAULT_LIMIT : Infinity;
}

function allTools(servers: ServerEntry[]): ServerTool[] {
  return servers.flatMap(({ alias, tools }) => tools.map((tool) => ({ server: alias, tool })));
}

function noMatch(view: View): string {
  const servers = view.servers();
  if (servers.length === 0) return '// No tools are available to you.';
  const advice = `No tool matches. Try other words, or an empty query with one of these as server: ${serverList(servers)}`;
  return pageOf([], [], [advice, ...connectionNotes(servers)]);
}
