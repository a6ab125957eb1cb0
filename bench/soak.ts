/** A long mixed run with faults: `npm run bench -- soak [EXECUTIONS]`. It exits with 1 if any promise is broken. */
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { faults, startFaultyUpstream, violations } from './soak/faulty-upstream.ts';
import { outcomeOf, scriptFor, SERVERS } from './soak/scripts.ts';
import { McpClient, quantile } from './support/load.ts';
import { pathOf, saved, scratch, startService } from './support/service.ts';
import { figure, printTable } from './support/table.ts';

const TOTAL = Number(process.argv[2] ?? 200_000);
const LANES = 32;
const CALLERS = ['ada', 'bea', 'cyd', 'dot'].map((name) => `caller-${name}`);
/** The edits come round again, since the compiler keeps up to 1,024 modules, which would look like a leak. */
const policy = (edit: number): string =>
  `package mcp.tools\n\nallow if not input.tool in {"forbidden", "edit-${edit % 5}"}\n`;
const keyOf = (caller: string): string => `${caller}-0123456789abcdef0123456789abcdef`;

mkdirSync(join(scratch, 'keys'));
for (const caller of CALLERS) saved(`keys/${caller}`, keyOf(caller));
const upstreams = await Promise.all((['2026', '2025-sessions', 'sse'] as const).map(startFaultyUpstream));
const ports = ['--http-port', '0', '--admin-port', '0'];
const access = ['--api-keys', join(scratch, 'keys'), '--policy', saved('policy.rego', policy(0))];
const servers = upstreams.flatMap((upstream, index) => ['--mcp-server', upstream.flag(SERVERS[index]!)]);
const service = await startService([pathOf('dist/cli/main.js'), 'serve', ...ports, ...access, ...servers]);
const clients = CALLERS.map((caller) => new McpClient(service.url, { token: keyOf(caller) }));

const outcomes: Record<string, number> = {};
const memory: number[] = [];
let sent = 0;
let edits = 0;

async function execute(n: number): Promise<string> {
  const caller = CALLERS[(n >> 2) % CALLERS.length]!;
  const script = scriptFor(n, caller);
  const client = script.abandoned
    ? new McpClient(service.url, { token: keyOf(caller) })
    : clients[CALLERS.indexOf(caller)]!;
  let text = '';
  const params = { name: 'run_js', arguments: { code: script.code, execution_timeout_secs: script.seconds } };
  const answered = client.send({ path: '/mcp', params, check: ({ content }) => void (text = content[0]!.text) });
  if (script.abandoned) {
    await Promise.all([answered.catch(() => {}), sleep(n % 37).then(() => client.close())]);
    return 'caller left';
  }
  await answered;
  if (CALLERS.some((other) => other !== caller && text.includes(other)))
    violations["answers or sessions with another caller's data"]++;
  const outcome = outcomeOf(script, JSON.parse(text) as object);
  if (!outcome && violations['wrong answers']++ < 10) console.error(`Wrong answer to ${script.code}\n  ${text}`);
  return outcome ?? 'wrong';
}

async function lane(): Promise<void> {
  while (sent < TOTAL) {
    const outcome = await execute(++sent);
    outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
  }
}

async function every(ms: number, act: (turn: number) => unknown): Promise<void> {
  for (let turn = 0; sent < TOTAL; turn++) {
    await sleep(ms);
    await act(turn);
  }
}

const start = performance.now();
await Promise.all([
  ...Array.from({ length: LANES }, lane),
  every(5000, (turn) => upstreams[turn % upstreams.length]!.restart()),
  every(3000, () => saved('policy.rego', policy(++edits))),
  every(250, () => memory.push(service.memoryMb().now)),
]);
const seconds = (performance.now() - start) / 1000;

await sleep(3000);
const metrics = await (await fetch(`${service.adminUrl}/metrics`)).text();
const held = [...metrics.matchAll(/^codemode_(?:executions_in_flight\{.*\}|\w*parked_bytes) (\S+)$/gm)].reduce(
  (sum, [, value]) => sum + Number(value),
  0,
);
const fifths = [0, 1, 2, 3, 4].map((fifth) =>
  quantile(memory.slice((fifth * memory.length) / 5, ((fifth + 1) * memory.length) / 5), 0.5),
);
const whole = (counts: Record<string, number>): string[][] =>
  Object.entries(counts).map(([name, count]) => [name, count.toLocaleString('en-US')]);
printTable(
  ['', 'measured'],
  [
    ...whole({
      executions: TOTAL,
      seconds: Math.round(seconds),
      ...outcomes,
      ...faults,
      'policy edits': edits,
      ...violations,
    }),
    ['executions and parked bytes left at the end', `${held}`],
    ['median resident MB in each fifth of the run', fifths.map(figure).join(', ')],
    ['peak resident MB', service.memoryMb().peak],
  ],
);
await Promise.all([
  ...clients.map((client) => client.close()),
  service.stop(),
  ...upstreams.map((upstream) => upstream.stop()),
]);
process.exitCode = held > 0 || Object.values(violations).some(Boolean) ? 1 : 0;
