/** What labels, a quota and masks add to a request, with PostgreSQL on loopback. Callers with and without take turns. */
import assert from 'node:assert/strict';
import { hash } from 'node:crypto';
import { ensureProgram, howToGet } from '../scripts/programs.ts';
import { as, flagsFor, READ } from '../test/memory/setting.ts';
import { startPostgres } from '../test/support/postgres.ts';
import { policy, rego, upstream } from '../test/support/resources.ts';
import { newStore } from '../test/support/store.ts';
import { startUpstream } from '../test/support/upstreams.ts';
import { McpClient, quantile, type Request } from './support/load.ts';
import { pathOf, startService } from './support/service.ts';
import { figure, printTable } from './support/table.ts';
import { script } from './support/workloads.ts';

const MOST_ADDED_MS = 2;
const MOST_MASKING_MS = 25;
/** Of the time for each megabyte, between the largest reply and that of 1 MB. */
const MOST_GROWTH = 1.5;
const MEGABYTES = [0.1, 1, 8];

/** A customer is about 300 bytes, and has an address, a card and a field to mask. */
function customers(megabytes: number): string {
  const customer = (id: number): object => ({
    id,
    name: `Customer number ${id}`,
    email: `customer.${id}@example.com`,
    card: id % 2 ? '4111 1111 1111 1111' : '5555555555554444',
    ssn: `078-05-${String(id).padStart(4, '0')}`,
    since: '2026-03-14T09:26:53Z',
    note: 'Prefers to be called, and pays late. Asked in spring about the larger plan, and wants an offer before the contract runs out next year.',
  });
  return JSON.stringify(Array.from({ length: Math.ceil((megabytes * 10_000) / 3) }, (_, id) => customer(id)));
}

/** A megabyte of lines, of which every twentieth has an address. */
function lines(line: (n: number, who: string) => string): string {
  let text = '';
  for (let n = 0; text.length < 1e6; n++) text += `${line(n, n % 20 ? `user${n}` : `user${n}@example.com`)}\n`;
  return text;
}

const traceId = (n: number): string => hash('md5', String(n));
const csvRow = (n: number, who: string): string =>
  `${n},${who},078-05-${n},2026-03-14T09:26:53Z,${traceId(n)},"Pays late, by post"`;
const OTHER_TEXTS = {
  prose: lines(
    (n, who) => `On day ${n}, ${who} said "we will see": the café was closed, and 50% of R&D [sic] had gone.`,
  ),
  'an access log': lines(
    (n, who) => `2026-03-14T09:26:53Z [INFO] ${who} "GET /items?q=a%20b&page=${n} HTTP/1.1" 200 trace=${traceId(n)}`,
  ),
  'JSON lines': lines((n, who) => JSON.stringify({ time: 1798913380003 + n, who, status: 200, trace: traceId(n) })),
  'CSV, with a column of 10,000 values to mask': `id,who,ssn,since,trace,note\n${lines(csvRow)}`,
};
const named = (size: number): string => `${size} MB, with ${figure(size * 10_000)} values to mask`;
const texts = new Map([
  ...MEGABYTES.map((size) => [named(size), customers(size)] as const),
  ...Object.entries(OTHER_TEXTS).map(([kind, text]) => [`1 MB of ${kind}`, text] as const),
]);
const crm = await startUpstream({
  add: { ...READ, handler: ({ a, b }: { a: number; b: number }) => a + b },
  customers: { ...READ, handler: ({ name }: { name: string }) => texts.get(name) },
});

const denies = (labels: string): string => rego(`deny if { not input.read_only; "outside" in ${labels} }`);
const MASK = { tools: ['*'], detect: ['email', 'card'], fields: ['ssn'] };
const CALLERS = {
  plain: {},
  labels: { rego: denies('input.caller.labels') },
  quota: { quotas: [{ tools: ['*'], max: 100_000, per: '1h' }] },
  mask: { mask: [MASK] },
  pattern: { mask: [{ ...MASK, patterns: ['EMP-\\d{6}'] }] },
};
type Caller = keyof typeof CALLERS;

assert.ok(ensureProgram('postgres'), `This needs postgres: ${howToGet('postgres')}.`);
const postgres = await startPostgres({ settings: { fsync: 'on' } });
const resources = [
  upstream('up', { url: crm.url, tools: [{ match: ['add'], labels: ['outside'] }] }),
  ...Object.entries(CALLERS).map(([name, terms]) =>
    policy(name, { subjects: [`key:${name}`], allow: ['*'], ...terms }),
  ),
];
const { flags } = await newStore('postgres', await postgres.newDatabase());
const serve = [pathOf('dist/cli/main.js'), 'serve', '--http-port=0', '--admin-port=0'];
const server = await startService([...serve, ...flags, ...flagsFor(resources, Object.keys(CALLERS))]);
const clients = new Map(Object.keys(CALLERS).map((name) => [name, new McpClient(server.url, as(name, server))]));

/** The median milliseconds for `plain`, and what each of the others takes beyond that. A third of the rounds warm up. */
async function added(
  others: Caller[],
  rounds: number,
  make: (n: number, caller: Caller) => Request,
): Promise<number[]> {
  const callers: Caller[] = ['plain', ...others];
  const times = callers.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    // A request pays for the garbage of the one before, so no caller may follow another more often than the rest do.
    const lot = (caller: Caller): string => hash('md5', `${round} ${caller}`);
    for (const caller of callers.toSorted((a, b) => lot(a).localeCompare(lot(b)))) {
      const index = callers.indexOf(caller);
      const startedAt = performance.now();
      await clients.get(caller)!.send(make(round, caller));
      if (round >= rounds / 3) times[index]!.push(performance.now() - startedAt);
    }
  }
  const [plain, ...rest] = times.map((each) => quantile(each, 0.5));
  return [plain!, ...rest.map((median) => median - plain!)];
}

const ALL: Caller[] = ['labels', 'quota', 'mask', 'pattern'];
const calls = (count: number): ((n: number) => Request) =>
  script((n) => [
    `let sum = ${n}; for (let i = 0; i < ${count}; i++) sum = await tools.up.add({a: sum, b: 1}); return sum`,
    n + count,
  ]);
const [oneCall, tenCalls] = [await added(ALL, 3000, calls(1)), await added(ALL, 150, calls(10))];
printTable(
  ['Script, in ms', 'with none', '+ labels', '+ a quota', '+ a mask', '+ a mask with a pattern'],
  [
    ['1 call', ...oneCall],
    ['10 in turn', ...tenCalls],
  ],
);

const masking = new Map<string, number[]>();
for (const [name, { length }] of texts) {
  const request = (_: number, caller: Caller): Request => ({
    path: '/api/v1/mcp/up',
    params: { name: 'customers', arguments: { name } },
    check: ({ content }) => assert.equal(content[0]!.text.includes('@example.com'), caller === 'plain'),
  });
  masking.set(name, await added(['mask', 'pattern'], length > 2e6 ? 18 : 180, request));
}
printTable(
  ['Reply through the proxy, in ms', 'with none', '+ a mask', '+ a mask with a pattern'],
  [...masking].map(([name, times]) => [name, ...times]),
);

await Promise.all([...clients.values()].map((client) => client.close()));
await Promise.all([server.stop(), crm.stop()]);

const perMegabyte = (size: number): number => masking.get(named(size))![1]! / size;
assert.ok(oneCall[1]! < MOST_ADDED_MS, `Labels add ${MOST_ADDED_MS} ms or more.`);
assert.ok(oneCall[2]! < MOST_ADDED_MS, `A quota adds ${MOST_ADDED_MS} ms or more.`);
for (const [name, [, addedMs]] of masking) {
  if (name.startsWith('1 MB'))
    assert.ok(addedMs! < MOST_MASKING_MS, `A mask adds ${MOST_MASKING_MS} ms or more to ${name}.`);
}
assert.ok(perMegabyte(MEGABYTES.at(-1)!) < perMegabyte(1) * MOST_GROWTH, 'Masking grows faster than the reply.');
