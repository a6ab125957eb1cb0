import assert from 'node:assert/strict';
import { execSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import { test } from 'node:test';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { HELD_EXAMPLE } from '#cli/demo/demo';
import { secretLinkOf, startBrowser } from '../support/browser.ts';
import { eventually } from '../support/eventually.ts';
import { folderWith } from '../support/folder.ts';
import { needs } from '../support/needs.ts';
import { CLI, serve } from '../support/serve.ts';
import { api } from './drafts.ts';

test("the demo's printed call is held, approved by its printed link, and then runs", needs('chromium'), async (t) => {
  const child = spawn(process.execPath, [CLI, 'serve', '--http-port', '0', '--admin-port', '0'], {
    env: { ...process.env, XDG_STATE_HOME: folderWith() },
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  t.after(() => child.kill() && once(child, 'exit'));
  let printed = '';
  child.stdout.on('data', (chunk) => (printed += chunk));
  const page = await (await startBrowser(t)).newPage();
  await eventually(() => assert.match(printed, /--help/));
  const paste = (command) => JSON.parse(JSON.parse(execSync(command, { encoding: 'utf8' })).result.content[0].text);
  const command = printed.match(/^curl .*cancel_order.*/m)[0];
  const held = paste(command);
  assert.equal(held.error.code, 'approval_required');
  const link = printed.match(/^http.*secret=.*/m)[0];
  assert.ok(!JSON.stringify(held).includes(new URL(link).searchParams.get('secret')));

  await page.goto(held.approval.url);
  assert.match(await page.locator('main').innerText(), /^Sign in/);
  await page.goto(link);
  await page.goto(held.approval.url);
  await page.getByRole('button', { name: 'Approve 9 calls' }).click();
  await page.getByText('0 of 9 calls').waitFor();
  const resumed = paste(command.replace(/\{"code":.*"\}/, `{"resume":"${held.execution_id}"}`));
  assert.equal(resumed.result, '9 orders cancelled');
  await page.reload();
  await page.getByText('9 of 9 calls').waitFor();
});

test('on stdio, the console opens when a link is first needed, and only its secret decides', async (t) => {
  const env = { PATH: process.env.PATH, XDG_STATE_HOME: folderWith() };
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: [CLI, 'serve', '--stdio'],
    env,
    stderr: 'pipe',
  });
  const logs = [];
  createInterface(transport.stderr as any).on('line', (line) => logs.push(JSON.parse(line)));
  const client = new Client({ name: 'editor', version: '1' });
  await client.connect(transport);
  t.after(() => client.close());
  const execute = async (args) =>
    JSON.parse(((await client.callTool({ name: 'execute_code', arguments: args })) as any).content[0].text);

  await execute({ code: 'return 1' });
  assert.ok(!logs.some(({ url }) => url));
  const { approval, execution_id } = await execute({ code: HELD_EXAMPLE });
  const link = new URL(await secretLinkOf({ logs }));
  const local = { url: link.origin };
  assert.equal(approval.url, `${local.url}/console/approvals/${approval.id}`);
  assert.equal((await fetch(`${local.url}/api/v1/mcp`, { method: 'POST' })).status, 404);
  const approve = (token?) => api(local, `/${approval.id}`, { token }, { decision: 'approve' });
  assert.equal((await approve()).status, 403);
  assert.equal((await approve(link.searchParams.get('secret'))).status, 200);
  assert.equal((await execute({ resume: execution_id })).result, '9 orders cancelled');
});

test('the webhook is told of each new request once, with no arguments, and its faults stop nothing', async (t) => {
  const posts = [];
  const statuses = [503, 200, 404];
  const chat = createServer(async (request, response) => {
    posts.push({ path: request.url, authorization: request.headers.authorization, ...((await json(request)) as any) });
    response.writeHead(statuses.shift()).end();
  });
  await once(chat.listen(0, '127.0.0.1'), 'listening');
  t.after(() => chat.close().closeAllConnections());
  const webhook = `http://b%40t:50%-pass@127.0.0.1:${(chat.address() as any).port}/hooks/private-path`;
  const server = await serve(['--approval-webhook', webhook, '--caller', 'user:<!channel>']);
  t.after(() => server.stop());

  const { approval } = await server.execute(HELD_EXAMPLE);
  assert.equal((await server.execute(HELD_EXAMPLE)).approval.id, approval.id);
  await eventually(async () => assert.match(await server.metrics(), /webhooks_total\{outcome="sent"\} 1/));
  const { id, url } = approval;
  const text = `\`user:_!channel_\` asks for approval of 9 calls: 9 × \`shop.cancel_order\`. ${url}`;
  const post = { path: '/hooks/private-path', authorization: `Basic ${btoa('b@t:50%-pass')}`, text, id, url };
  assert.deepEqual(posts, [post, post]);

  const second = await server.execute('await tools.shop.cancel_order({id: 1001, reason: "x"})');
  await eventually(() => assert.ok(server.logs.some(({ cause }) => cause === 'HTTP 404')));
  assert.equal((await api(server, `/${second.approval.id}`, {})).body.status, 'pending');
  assert.doesNotMatch(JSON.stringify(server.logs), /private-path|pass@/);
});
