import assert from 'node:assert/strict';
import { execFile, execSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, it } from 'node:test';
import { startProxy } from '../network/tinyproxy.ts';
import { eventually } from '../support/eventually.ts';
import { folderWith } from '../support/folder.ts';
import { withKeys } from '../support/keys.ts';
import { needs } from '../support/needs.ts';
import { CLI, serve } from '../support/serve.ts';

const folder = folderWith();

function codemode(args, { input = '', env = {} } = {}) {
  return new Promise<any>((resolve) => {
    const options = { env: { ...process.env, ...env }, timeout: 30_000 };
    const child = execFile(process.execPath, [CLI, ...args], options, (_, stdout, stderr) =>
      resolve({ code: child.exitCode, stdout, stderr }),
    );
    child.stdin.on('error', () => {}).end(input);
  });
}

function saved(name, text) {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

describe('serve', () => {
  it('with no flag prints a call that works as pasted, and an editor configuration', async (t) => {
    const child = spawn(process.execPath, [CLI, 'serve', '--http-port', '0', '--admin-port', '0'], {
      stdio: ['ignore', 'pipe', 'ignore'],
    });
    t.after(() => child.kill() && once(child, 'exit'));
    let printed = '';
    child.stdout.on('data', (chunk) => (printed += chunk));
    await eventually(() => assert.match(printed, /--help/));
    const { result } = JSON.parse(execSync(printed.match(/^curl .*/m)[0], { encoding: 'utf8' }));
    const report = JSON.parse(result.content[0].text);
    assert.equal(report.error, undefined);
    assert.deepEqual([...new Set(report.tool_calls.map(({ server }) => server))], ['shop', 'calc']);
    assert.match(JSON.parse(printed.match(/^\{$[^]*^\}$/m)[0]).mcpServers.codemode.url, /:\d+\/api\/v1\/mcp$/);
  });

  it('prints a call and an editor configuration with a token where callers need one', async (t) => {
    const { flags, as } = withKeys('me');
    const child = spawn(process.execPath, [CLI, 'serve', '--http-port=0', '--admin-port=0', '--store=none', ...flags]);
    t.after(() => child.kill());
    let printed = '';
    child.stdout.on('data', (chunk) => (printed += chunk));
    await eventually(() => assert.match(printed, /--help/));
    const env = { ...process.env, CODEMODE_TOKEN: as.me.token };
    assert.match(execSync(printed.match(/^curl .*/m)[0], { encoding: 'utf8', env }), /openOrders/);
    assert.match(printed, /"Authorization": "Bearer TOKEN"/);
  });

  const MISTAKES = [
    [['--pool-size', '0'], /--pool-size.*from 1 to 256/],
    [['--admins', 'group:sre,ada'], /--admins.*user:SUB or group:NAME/],
    [['--oidc-client-id', 'console'], /--oidc-client-id needs --oidc-issuer/],
    [['--timeout', '30'], /--timeout.*with its unit/],
    [['--timeout', '11m'], /--timeout.*600s/],
    [['--memory-limit-mb', '8'], /--memory-limit-mb.*from 16 to 512/],
    [['--htp-port', '1'], /unknown option.*\n.*--http-port/],
    [['--mcp-server', 'wiki'], /--mcp-server.*NAME=/],
    [['--mcp-config', join(folder, 'absent.json')], /absent\.json/],
    [['-f', saved('broken.yaml', 'kind: [')], /broken\.yaml/],
    [['--host', '0.0.0.0'], /--no-auth/],
    [['--oidc-issuer', 'https://id.example'], /--oidc-audience/],
    [['--cluster', '-f', folder], /--cluster.*cannot be used with/],
  ];
  for (const [flags, cause] of MISTAKES as any) {
    it(`names the cause of ${flags[0]} ${flags[1].replace(folder, '')}, and exits non-zero`, async () => {
      const { code, stderr } = await codemode(['serve', '--http-port', '0', '--admin-port', '0', ...flags]);
      assert.match(stderr, cause);
      assert.equal(code, 1);
    });
  }

  it('names the flag when a port is taken', async (t) => {
    const first = await serve();
    t.after(() => first.stop());
    const { code, stderr } = await codemode(['serve', '--http-port', new URL(first.url).port]);
    assert.match(stderr, /choose another --http-port/);
    assert.equal(code, 1);
  });
});

describe('run', () => {
  it('runs a file as people save it', async () => {
    const { code, stdout } = await codemode([
      'run',
      saved('sum.ts', '\uFEFF// adds\r\nconst a: number = 1;\r\ntools.calc.add({ a, b: 2 })\r\n'),
    ]);
    assert.deepEqual([code, JSON.parse(stdout).result], [0, 3]);
  });

  it('exits with 1 when the script fails, or cannot be read', async () => {
    const failed = await codemode(['run', '--timeout', '200ms', '-'], { input: 'for (;;);' });
    assert.deepEqual([failed.code, JSON.parse(failed.stdout).error.code], [1, 'timeout']);
    assert.match((await codemode(['run', 'absent.js'])).stderr, /Cannot read the script absent\.js/);
    assert.match((await codemode(['run', '-'], { input: ' '.repeat(2e6) })).stderr, /over the limit/);
  });

  for (const [flags, code] of [
    [[], 'approval_required'],
    [['--store', 'none'], 'store_unavailable'],
  ] as const) {
    it(`cancels no order of the demo unasked, and gives ${code}`, async () => {
      const input = 'await tools.shop.list_customers(); await tools.shop.cancel_order({ id: 1004, reason: "Late" })';
      const { error, tool_calls } = JSON.parse((await codemode(['run', ...flags, '-'], { input })).stdout);
      assert.equal(error?.code, code);
      assert.deepEqual(
        tool_calls.filter(({ status }) => status === 'ok').map(({ tool }) => tool),
        ['list_customers'],
      );
    });
  }

  it('runs on a server, with a token', async (t) => {
    const { flags, as } = withKeys('me');
    const server = await serve(flags);
    t.after(() => server.stop());
    const run = (env) => codemode(['run', '--url', server.url, '-'], { input: 'tools.calc.add({ a: 2, b: 3 })', env });
    assert.equal(JSON.parse((await run({ CODEMODE_TOKEN: as.me.token })).stdout).result, 5);
    const refused = await run({ CODEMODE_TOKEN: '' });
    assert.match(refused.stderr, /^error: Send a bearer token.* CODEMODE_TOKEN or --token-file\.$/m);
    assert.equal(refused.code, 1);
  });

  it('reaches a server through the forward proxy', needs('tinyproxy'), async (t) => {
    const server = await serve(['--allowed-hosts', 'codemode.test']);
    t.after(() => server.stop());
    const proxy = await startProxy(t);
    const url = server.url.replace('127.0.0.1', 'codemode.test');
    const env = { http_proxy: proxy.url, no_proxy: 'other.test' };
    const { stdout } = await codemode(['run', '--url', url, '-'], { input: 'return 6 * 7', env });
    assert.equal(JSON.parse(stdout).result, 42);
  });
});

describe('types', () => {
  it('prints the declarations', async () => {
    assert.match((await codemode(['types'])).stdout, /const tools[^]*\badd\(/);
  });

  it('fails, and prints no half of them, when a server cannot be listed', async () => {
    const { code, stdout, stderr } = await codemode(['types', '--mcp-server', 'gone=stdio:no-such-program']);
    assert.deepEqual([code, stdout], [1, '']);
    assert.match(stderr, /tools of gone could not be listed/);
  });
});
