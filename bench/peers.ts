/** codemode, its peers and the limit in turns, over MCP HTTP. `--chart FILE` also draws the result. */
import { execSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { barChart } from './support/chart.ts';
import { drive, McpClient, quantile } from './support/load.ts';
import { pathOf, startCodemode, startService, upstreamArguments, type Service } from './support/service.ts';
import { figure, printTable } from './support/table.ts';
import { script, WORKLOADS, type Workload } from './support/workloads.ts';

const { values: flags } = parseArgs({
  options: {
    rounds: { type: 'string', default: '9' },
    only: { type: 'string', default: '' },
    chart: { type: 'string' },
  },
});

const LANES = 16;
/** V8 takes about this long to finish optimising, where the load generator has one of two cores. */
const WARM_UP_SECONDS = 10;
/** Turns are short, so that a change in the machine's speed meets every system. */
const TURN_SECONDS = 1;

if (!existsSync(pathOf('bench/peers/node_modules')))
  execSync('npm ci', { cwd: pathOf('bench/peers'), stdio: 'inherit' });

const upstream = await startService(upstreamArguments());
const peer = (kind: string) => (): Promise<Service> =>
  startService(['--no-node-snapshot', pathOf('bench/peers/server.ts'), kind, upstream.url]);
const SYSTEMS = {
  codemode: () => startCodemode(`http:${upstream.url}`),
  'QuickJS peer': peer('quickjs'),
  'V8 peer': peer('v8'),
  'The limit': () => startService([pathOf('bench/support/limit.ts'), upstream.url]),
};

/** Beside the limit, the peers' bars could not be told apart. */
const DRAWN = Object.keys(SYSTEMS).slice(0, -1);

interface Sample {
  perSecond: number;
  p50: number;
  p99: number;
  cpuMs: number;
}

interface Contender {
  service: Service;
  client: McpClient;
  samples: Sample[];
}

/** A new process for each workload, so that its peak memory is that workload's. */
async function warmedUp(start: () => Promise<Service>, workload: Workload): Promise<Contender> {
  const service = await start();
  const client = new McpClient(service.url);
  await drive(client, script(workload), LANES, WARM_UP_SECONDS);
  return { service, client, samples: [] };
}

async function takeTurn({ service, client, samples }: Contender, workload: Workload): Promise<void> {
  const cpuBefore = service.cpuSeconds();
  const { perSecond, count } = await drive(client, script(workload), LANES, TURN_SECONDS);
  const cpuMs = ((service.cpuSeconds() - cpuBefore) * 1000) / count;
  const { p50, p99 } = await drive(client, script(workload), 1, TURN_SECONDS / 4);
  samples.push({ perSecond, p50, p99, cpuMs });
}

function median({ samples }: Contender, key: keyof Sample): number {
  return quantile(
    samples.map((sample) => sample[key]),
    0.5,
  );
}

const rows: Array<Array<string | number>> = [];
const groups: Array<[string, number[]]> = [];
for (const [name, workload] of Object.entries(WORKLOADS).filter(([name]) => new RegExp(flags.only).test(name))) {
  const contenders: Contender[] = [];
  for (const start of Object.values(SYSTEMS)) contenders.push(await warmedUp(start, workload));
  for (let round = 0; round < Number(flags.rounds); round++) {
    for (const contender of contenders) await takeTurn(contender, workload);
  }
  const rates = contenders.map((contender) => median(contender, 'perSecond'));
  for (const [index, system] of Object.keys(SYSTEMS).entries()) {
    const contender = contenders[index]!;
    rows.push([
      index === 0 ? `**${name}**: ${system}` : system,
      rates[index]!,
      index === 0 ? '' : `${figure(rates[0]! / rates[index]!)}×`,
      ...(['p50', 'p99', 'cpuMs'] as const).map((key) => median(contender, key)),
      contender.service.memoryMb().peak,
    ]);
    await contender.client.close();
    await contender.service.stop('SIGKILL');
  }
  groups.push([name, rates.slice(0, DRAWN.length)]);
}
await upstream.stop();

printTable(['', 'per second', 'ours ÷ theirs', 'p50 ms', 'p99 ms', 'CPU ms', 'peak MB'], rows);
if (flags.chart) writeFileSync(flags.chart, barChart('Executions per second at concurrency 16', DRAWN, groups));
