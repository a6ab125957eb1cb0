/** Tries to push a process with the chart's settings past the chart's memory limit, and times `busy`. */
import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseAllDocuments } from 'yaml';
import { ensureProgram } from '../scripts/programs.ts';
import { eventually } from '../test/support/eventually.ts';
import { McpClient, quantile, type Request } from './support/load.ts';
import { pathOf, startCodemode, startService, upstreamArguments } from './support/service.ts';
import { printTable } from './support/table.ts';
import { script, WORKLOADS } from './support/workloads.ts';

interface Container {
  args: string[];
  resources: { limits: { memory: string } };
}

const manifests = execFileSync(ensureProgram('helm')!, ['template', 'codemode', pathOf('charts/codemode')], {
  encoding: 'utf8',
});
const { args, resources } = parseAllDocuments(manifests)
  .flatMap(
    (document) =>
      (document.toJS() as { spec?: { template?: { spec: { containers: Container[] } } } }).spec?.template?.spec
        .containers ?? [],
  )
  .find((container) => container.args.includes('--cluster'))!;
const limitMb = parseInt(resources.limits.memory);
const sizing = args.filter((flag) => /^--(pool-size|.*-memory-mb|memory-ceiling-mb)=/.test(flag));
// As if a policy gave every caller the most that it can.
const ceilingMb = Number(sizing.find((flag) => flag.includes('ceiling'))!.split('=')[1]);

const run = (code: string): Omit<Request, 'check'> => ({
  path: '/api/v1/mcp',
  params: { name: 'execute_code', arguments: { code } },
});
const ATTACKS: Record<string, [count: number, request: Omit<Request, 'check'>]> = {
  'fill their memory, then wait': [
    400,
    run(`const big = new Uint8Array(${ceilingMb - 8}e6).fill(1); await tools.up.wait({ ms: 3000 }); big[0]`),
  ],
  'fill 9 MB, then wait': [
    1000,
    run('const big = new Uint8Array(9e6).fill(1); await tools.up.wait({ ms: 3000 }); big[0]'),
  ],
  'run out of memory': [400, run('const all = []; for (;;) all.push(new Uint8Array(1e6).fill(1))')],
  'each ask for ten replies of 25 MB': [
    40,
    run('(await Promise.allSettled(Array.from({ length: 10 }, () => tools.up.rows({ count: 230000 })))).length'),
  ],
  'ask for 25 MB through the proxy': [
    200,
    { path: '/api/v1/mcp/up', params: { name: 'rows', arguments: { count: 230_000 } } },
  ],
  'each send ten arguments of 4 MB': [
    40,
    run(
      'const note = "x".repeat(4e6); (await Promise.allSettled(Array.from({ length: 10 }, () => tools.up.wait({ ms: 2000, note })))).length',
    ),
  ],
  'are 1 MB of text, and wait': [500, run(`await tools.up.wait({ ms: 3000 }) //${'x'.repeat(1e6)}`)],
  'loop for ever': [3000, run('for (;;);')],
};

const upstream = await startService(upstreamArguments());
const service = await startCodemode(`http:${upstream.url}`, [
  ...sizing,
  `--memory-limit-mb=${ceilingMb}`,
  '--timeout=10s',
]);
const rows: Array<Array<string | number>> = [];

for (const [name, [count, request]] of Object.entries(ATTACKS)) {
  const client = new McpClient(service.url);
  const busyMs: number[] = [];
  let peak = 0;
  const sampler = setInterval(() => (peak = Math.max(peak, service.memoryMb().now)), 10);
  await Promise.all(
    Array.from({ length: count }, async (_, index) => {
      // Spread over four seconds.
      await sleep((index * 4000) / count);
      const start = performance.now();
      const note = (text: string): void => {
        if (text.slice(0, 2000).includes('busy')) busyMs.push(performance.now() - start);
      };
      await client.send({ ...request, check: ({ content }) => note(content[0]!.text) }).catch((error: Error) => {
        if (!error.message.includes('busy')) throw error;
        note(error.message);
      });
    }),
  );
  clearInterval(sampler);
  // The upstream may still be writing replies that nobody waits for.
  await eventually(() => client.send(script(WORKLOADS['1 call'])(1)), 60_000);
  await client.close();
  rows.push([`${count} that ${name}`, busyMs.length, busyMs.length > 0 ? quantile(busyMs, 0.5) : '', peak]);
}

const { peak } = service.memoryMb();
await Promise.all([service.stop(), upstream.stop()]);
printTable(['Requests', 'met `busy`', 'median ms to that answer', 'peak MB'], rows);
console.log(`The process peaked at ${Math.round(peak)} MB, and the chart's limit is ${limitMb} MB.`);
process.exitCode = peak < limitMb ? 0 : 1;
