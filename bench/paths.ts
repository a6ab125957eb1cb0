/** Every other way that users call, small and large, each on a fresh process. */
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { once } from 'node:events';
import { mkdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { policy } from '../test/support/resources.ts';
import { drive, McpClient, quantile, type ClientOptions, type Request, type Result } from './support/load.ts';
import { POLICY, saved, scratch, startCodemode, startService, upstreamArguments } from './support/service.ts';
import { printTable } from './support/table.ts';
import { script, WORKLOADS, type Workload } from './support/workloads.ts';

const SECONDS = 2;
const WARM_UP_SECONDS = 4;
const only = new RegExp(process.argv[2] ?? '');

interface Path {
  request: (n: number) => Request;
  upstream?: [transport: string, era?: string, tools?: number];
  flags?: string[];
  client?: ClientOptions;
}

function expecting(request: Omit<Request, 'check'>, holds: (result: Result) => boolean): Request {
  return {
    ...request,
    check(result) {
      if (!holds(result)) throw new Error(`Wrong answer: ${JSON.stringify(result).slice(0, 500)}`);
    },
  };
}

const proxied = (name: string, args: object, holds: (text: string) => boolean): Request =>
  expecting({ path: '/api/v1/mcp/up', params: { name, arguments: args } }, ({ content }) => holds(content[0]!.text));

const search = (n: number): Request =>
  expecting(
    {
      path: '/api/v1/mcp',
      params: { name: 'search_tools', arguments: { query: `find the invoices of region ${n % 5000}` } },
    },
    ({ content }) => content[0]!.text.includes('_invoice_'),
  );

const listing = (path: string, count: number) => (): Request =>
  expecting({ path, method: 'tools/list', params: {} }, ({ tools }) => tools.length === count);

/** `functions` of about 100 bytes each, the last of which is called. */
const program =
  (functions: number, type: string): Workload =>
  (n) => {
    const lines = Array.from(
      { length: functions },
      (_, i) =>
        `function step${i}(value${type})${type} { const doubled${type} = value * 2; return doubled + ${i} - value; }`,
    );
    return [`${lines.join('\n')}\nreturn step${functions - 1}(${n})`, n + functions - 1];
  };

const logging: Workload = (n) => [`console.log({ id: ${n}, tags: ["a"] }); return ${n}`, n];
const largeArguments: Workload = (n) => [
  `const { content } = await mcp.callTool("up", "add", { a: ${n}, b: 1, note: "x".repeat(1e6) }); return Number(content[0].text)`,
  n + 1,
];

/** `lines` is an expression, of the resource's `text`, that gives the number of its lines. */
const reading =
  (rows: number, lines: string): Workload =>
  (n) => [`const text = await mcp.readResource("up", "table:${rows}"); return ${lines} + ${n}`, n + rows + 1];
const SPLIT = 'text.split("\\n").length';
const PARSED = 'CSV.parse(text).length + 1';
const proxiedRead = (rows: number) => (): Request =>
  expecting({ path: '/api/v1/mcp/up', method: 'resources/read', params: { uri: `table:${rows}` } }, ({ contents }) =>
    contents[0]!.text.includes(`Customer ${rows - 1},`),
  );
const READER = policy('reader', { subjects: ['*'], allow: ['*'], resources: ['table:*'] });
const anyRead = { flags: ['-f', saved('reader.yaml', JSON.stringify(READER))] };

async function oidcCaller(): Promise<Pick<Path, 'flags' | 'client'>> {
  const { publicKey, privateKey } = await generateKeyPair('RS256');
  const keys = [await exportJWK(publicKey)];
  const server = createServer((_, response) =>
    response.end(JSON.stringify({ issuer, jwks_uri: `${issuer}/keys`, keys })),
  ).unref();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const issuer: string = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const claims = { iss: issuer, aud: 'bench', sub: 'agent' };
  const token = await new SignJWT(claims).setProtectedHeader({ alg: 'RS256' }).setExpirationTime('1h').sign(privateKey);
  return { flags: ['--oidc-issuer', issuer, '--oidc-audience', 'bench'], client: { token } };
}

function keyCaller(): Pick<Path, 'flags' | 'client'> {
  const token = 'bench-0123456789abcdef0123456789abcdef';
  mkdirSync(join(scratch, 'keys'));
  saved('keys/agent', token);
  return { flags: ['--api-keys', join(scratch, 'keys')], client: { token } };
}

const oneCall = script(WORKLOADS['1 call']);
const megabyte = script(WORKLOADS['1 MB result']);
const PATHS: Record<string, Path> = {
  '1 call, as in the first table': { request: oneCall },
  '1 call, `run_js`': { request: script(WORKLOADS['1 call'], '/mcp', 'run_js') },
  '1 call, 2026 client': { request: oneCall, client: { modern: true } },
  '1 call, 2026 upstream': { request: oneCall, upstream: ['http', '2026'] },
  '1 call, SSE upstream': { request: oneCall, upstream: ['sse'] },
  '1 call, stdio upstream': { request: oneCall, upstream: ['stdio'] },
  '1 call, API key': { request: oneCall, ...keyCaller() },
  '1 call, OIDC token': { request: oneCall, ...(await oidcCaller()) },
  '1 MB result, SSE upstream': { request: megabyte, upstream: ['sse'] },
  '1 MB result, stdio upstream': { request: megabyte, upstream: ['stdio'] },
  '1 MB of arguments': { request: script(largeArguments) },
  'proxy, small call': { request: (n) => proxied('add', { a: n, b: 1 }, (text) => text === `${n + 1}`) },
  'proxy, 1 MB result': { request: () => proxied('rows', { count: 11_000 }, (text) => text.length > 1e6) },
  'a resource of 1 kB': { request: script(reading(20, SPLIT)), ...anyRead },
  'a resource of 1 MB': { request: script(reading(20_000, SPLIT)), ...anyRead },
  'the same 1 kB with `CSV.parse`': { request: script(reading(20, PARSED)), ...anyRead },
  'the same 1 MB with `CSV.parse`': { request: script(reading(20_000, PARSED)), ...anyRead },
  'proxy, a resource of 1 kB': { request: proxiedRead(20), ...anyRead },
  'proxy, a resource of 1 MB': { request: proxiedRead(20_000), ...anyRead },
  'logging an object': { request: script(logging) },
  'JavaScript, 1 kB': { request: script(program(10, '')) },
  'TypeScript, 1 kB': { request: script(program(10, ': number')) },
  'JavaScript, 100 kB': { request: script(program(1000, '')) },
  'TypeScript, 100 kB': { request: script(program(1000, ': number')) },
  '`search_tools`, 50 tools': { request: search, upstream: ['http', '2025', 50] },
  '`search_tools`, 5,000 tools': { request: search, upstream: ['http', '2025', 5000] },
  '`tools/list`, 5 tools': { request: listing('/api/v1/mcp', 3) },
  '`tools/list`, 5,000 tools': { request: listing('/api/v1/mcp', 3), upstream: ['http', '2025', 5000] },
  'proxy `tools/list`, 5,000 tools': { request: listing('/api/v1/mcp/up', 5000), upstream: ['http', '2025', 5000] },
};

async function measure({
  request,
  upstream: [transport, ...rest] = ['http'],
  flags,
  client: options,
}: Path): Promise<number[]> {
  const args = upstreamArguments(transport, ...rest);
  const upstream = transport === 'stdio' ? undefined : await startService(args);
  const service = await startCodemode(
    upstream ? `${transport}:${upstream.url}` : ['stdio', process.execPath, ...args].join(':'),
    flags,
  );
  const client = new McpClient(service.url, options);
  await drive(client, request, 16, WARM_UP_SECONDS);
  const { perSecond } = await drive(client, request, 16, SECONDS);
  const { p50, p99 } = await drive(client, request, 1, SECONDS / 2);
  await client.close();
  await service.stop();
  await upstream?.stop();
  return [perSecond, p50, p99];
}

/** Milliseconds from the start of the process to its first answer, and from saving a policy to its being loaded. */
async function startAndReload(tools: number): Promise<[number, number]> {
  const upstream = await startService(upstreamArguments('http', '2025', tools));
  const started = performance.now();
  const service = await startCodemode(`http:${upstream.url}`);
  const client = new McpClient(service.url);
  await client.send(oneCall(1));
  const edited = performance.now();
  saved('policy.rego', `${POLICY}\ndeny contains "edited" if input.tool == "other"\n`);
  while (readFileSync(service.logFile, 'utf8').split('configuration loaded').length < 3) await sleep(2);
  const times: [number, number] = [edited - started, performance.now() - edited];
  await client.close();
  await Promise.all([service.stop(), upstream.stop()]);
  return times;
}

const rows: Array<Array<string | number>> = [];
for (const [name, path] of Object.entries(PATHS)) if (only.test(name)) rows.push([name, ...(await measure(path))]);
printTable(['', 'per second', 'p50 ms', 'p99 ms'], rows);

const starts: Array<Array<string | number>> = [];
for (const tools of only.test('start') ? [5, 5000] : []) {
  const samples: Array<[number, number]> = [];
  while (samples.length < 5) samples.push(await startAndReload(tools));
  starts.push([
    `${tools} tools`,
    ...[0, 1].map((column) =>
      quantile(
        samples.map((sample) => sample[column]!),
        0.5,
      ),
    ),
  ]);
}
if (starts.length > 0) printTable(['', 'start to first answer, ms', 'policy saved to loaded, ms'], starts);
