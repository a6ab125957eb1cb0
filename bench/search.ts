/** Recall on real tasks, then the speed of indexing and searching more than 5,000 tools. */
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { discover, EVERYTHING, realQueries, realServers, recallAt5 } from '../test/catalog/fixtures.ts';

const COPIES = 10;
const ROUNDS = 10;
const KEYWORDS = ['read file', 'stock price', 'get', 'serach wikipeda artcle', '查询车票', 'create_document'];

const servers = realServers();
const queries: Array<{ query: string }> = realQueries();
const real = discover(servers);
const half = (parity: number): unknown[] => queries.filter((_, index) => index % 2 === parity);
console.table({
  'all tasks': { 'recall@5': (await recallAt5(real, queries)).toFixed(3) },
  'even tasks (used to choose weights)': { 'recall@5': (await recallAt5(real, half(0))).toFixed(3) },
  'odd tasks (held out)': { 'recall@5': (await recallAt5(real, half(1))).toFixed(3) },
});

const copies = Array.from({ length: COPIES }, (_, copy) =>
  Object.entries(structuredClone(servers)).map(([alias, entry]) => [`${alias}-${copy}`, entry]),
);
const { catalog, discovery } = discover(Object.fromEntries(copies.flat()));

async function timeSearch(query: string): Promise<number> {
  const start = performance.now();
  await discovery.searchPage(catalog.view(EVERYTHING), 'anonymous', { query });
  return performance.now() - start;
}

async function percentiles(texts: string[]): Promise<Record<string, string>> {
  const times: number[] = [];
  for (let round = 0; round < ROUNDS; round++) for (const text of texts) times.push(await timeSearch(text));
  times.sort((a, b) => a - b);
  const at = (share: number): string => times[Math.floor(share * times.length)]!.toFixed(2);
  return { 'median ms': at(0.5), 'p95 ms': at(0.95) };
}

const stalls = monitorEventLoopDelay({ resolution: 1 });
stalls.enable();
const firstMs = await timeSearch('read file');
stalls.disable();

const tasks = queries.map(({ query }) => query);
await percentiles(tasks);
console.log(`A page of search_tools over ${catalog.entries().flatMap((entry) => entry.tools).length} tools:`);
console.table({
  keywords: await percentiles(KEYWORDS),
  'task sentences': await percentiles(tasks),
  'all tasks as one query': await percentiles([tasks.join(' ')]),
});

const changed = catalog.entries().find((entry) => entry.alias === 'filesystem-0')!;
catalog.set({ ...changed, tools: structuredClone(changed.tools) });
console.table({
  'first search, which indexes all': { ms: firstMs.toFixed(1) },
  'longest stall of the thread in it': { ms: (stalls.max / 1e6).toFixed(1) },
  [`first search after a server of ${changed.tools.length} tools changed`]: {
    ms: (await timeSearch('read file')).toFixed(1),
  },
});
