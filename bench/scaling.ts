/** How cost grows with the catalogue, the result and the calls; what endless loops do to others; and memory. */
import { setTimeout as sleep } from 'node:timers/promises';
import { drive, McpClient, quantile, type Request } from './support/load.ts';
import {
  pathOf,
  POLICY,
  saved,
  startCodemode,
  startService,
  upstreamArguments,
  type Service,
} from './support/service.ts';
import { figure, printTable } from './support/table.ts';
import { filtering, inTurn, script, WORKLOADS, type Workload } from './support/workloads.ts';

const rows: string[][] = [];
const [small, large] = await Promise.all(
  [5, 5000].map((tools) => startService(upstreamArguments('http', '2025', tools))),
);

async function withCodemode<T>(
  upstream: Service,
  flags: string[],
  job: (client: McpClient, service: Service) => Promise<T>,
): Promise<T> {
  const service = await startCodemode(`http:${upstream.url}`, flags);
  const client = new McpClient(service.url);
  const value = await job(client, service);
  await client.close();
  await service.stop();
  return value;
}

async function warmed(client: McpClient, workload: Workload, lanes: number): ReturnType<typeof drive> {
  await drive(client, script(workload), lanes, 3);
  return drive(client, script(workload), lanes, 3);
}

async function catalogue(): Promise<void> {
  const ratios: number[] = [];
  const throughput = (upstream: Service): Promise<number> =>
    withCodemode(upstream, [], async (client) => (await warmed(client, WORKLOADS['1 call'], 16)).perSecond);
  while (ratios.length < 3) ratios.push((await throughput(large!)) / (await throughput(small!)));
  rows.push(['Throughput of 1 call with 5,000 tools ÷ with 5', `${figure(quantile(ratios, 0.5))}×`]);
}

async function tenfold(name: string, sizes: number[], workload: (size: number) => Workload): Promise<void> {
  await withCodemode(small!, ['--memory-limit-mb', '128', '--max-tool-calls', '1000'], async (client) => {
    const times: number[] = [];
    for (const size of sizes) times.push((await warmed(client, workload(size), 1)).p50);
    rows.push([name, times.map((ms) => `${figure(ms)} ms`).join(', ')]);
  });
}

function unchecked(code: string): Request {
  return { path: '/api/v1/mcp', params: { name: 'execute_code', arguments: { code } }, check() {} };
}

async function besideLoops(): Promise<void> {
  await withCodemode(small!, [], async (client, service) => {
    await drive(client, script(WORKLOADS['1 call']), 4, 1);
    const loops = new McpClient(service.url);
    for (let n = 0; n < 4; n++) loops.send(unchecked('while (true) {}')).catch(() => {});
    for (const lanes of [1, 16]) {
      const { p50, p99 } = await drive(client, script(WORKLOADS['1 call']), lanes, 5);
      rows.push([
        `1 call beside 4 endless loops, concurrency ${lanes}: p50, p99`,
        `${figure(p50)} ms, ${figure(p99)} ms`,
      ]);
    }
    await loops.close();
  });
}

async function waiting(): Promise<void> {
  await withCodemode(small!, [], async (client, service) => {
    await sleep(2000);
    const idle = service.memoryMb().now;
    const wait = script((n) => [`await tools.up.wait({ ms: 4000 }); return ${n}`, n]);
    const all = Promise.all(Array.from({ length: 1000 }, (_, n) => client.send(wait(n))));
    while (!(await (await fetch(`${service.adminUrl}/metrics`)).text()).includes('{state="waiting"} 1000'))
      await sleep(100);
    await all;
    rows.push(['Resident memory when idle', `${figure(idle)} MB`]);
    rows.push(['Peak memory added by 1,000 waiting scripts', `${figure(service.memoryMb().peak - idle)} MB`]);
  });
}

async function overlap(): Promise<void> {
  const twenty: Workload = (n) => [
    `await Promise.all(Array.from({ length: 20 }, () => tools.up.wait({ ms: 200 }))); return ${n}`,
    n,
  ];
  const { p50 } = await withCodemode(small!, [], (client) => drive(client, script(twenty), 1, 2));
  rows.push(['Twenty 200 ms calls under `Promise.all`', `${figure(p50)} ms`]);
}

async function readiness(): Promise<void> {
  const times: number[] = [];
  const flags = [
    '--http-port',
    '0',
    '--admin-port',
    '0',
    '--mcp-server',
    `up=http:${small!.url}`,
    '--policy',
    saved('policy.rego', POLICY),
  ];
  while (times.length < 5) {
    const start = performance.now();
    const service = await startService([pathOf('dist/cli/main.js'), 'serve', ...flags]);
    while (!(await fetch(`${service.adminUrl}/readyz`)).ok);
    times.push(performance.now() - start);
    await service.stop();
  }
  rows.push(['From start to `/readyz`, compiling a policy on the way', `${figure(quantile(times, 0.5))} ms`]);
}

const PARTS = {
  catalogue,
  results: () => tenfold('p50 with a result of 0.1, 1 and 10 MB', [1100, 11_000, 110_000], filtering),
  calls: () => tenfold('p50 with 10, 100 and 1,000 calls in turn', [10, 100, 1000], inTurn),
  overlap,
  loops: besideLoops,
  waiting,
  readiness,
};
for (const [name, part] of Object.entries(PARTS)) if (new RegExp(process.argv[2] ?? '').test(name)) await part();
await Promise.all([small!.stop(), large!.stop()]);
printTable(['', 'measured'], rows);
