import assert from 'node:assert/strict';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { eventually } from '../support/eventually.ts';
import { folderWith } from '../support/folder.ts';
import { policy, secret, upstream, yamlOf } from '../support/resources.ts';
import { post, serve } from '../support/serve.ts';
import { startUpstream } from '../support/upstreams.ts';
import { check } from './check.ts';

const PLANTED = 'planted-5e1f0c77d2';

test('a planted credential is in no reply, log, status or metric, on success or on error', async (t) => {
  const repeat = (_args, { headers }) => `you sent ${headers.authorization}`;
  const refuse = (request, response) => !!response.writeHead(401).end(`bad token ${request.headers.authorization}`);
  const app = await startUpstream(
    {
      repeat,
      fail: (args, context) => ({ isError: true, content: [{ type: 'text', text: repeat(args, context) }] }),
      crash: (args, context) => Promise.reject(new Error(repeat(args, context))),
      refused: () => {},
      strict: { inputSchema: { type: 'object', required: ['x'] }, handler: repeat },
      forbidden: repeat,
    },
    { intercept: (request, response, message) => message?.params?.name === 'refused' && refuse(request, response) },
  );
  const [locked, elsewhere] = [await startUpstream({}, { intercept: refuse }), await startUpstream({ repeat })];

  const secretKeyRef = { name: 'token', key: 'token' };
  const auth = { bearer: { secretKeyRef } };
  const origins = [app, locked].map(({ url }) => new URL(url).origin).join();
  const folder = folderWith({
    'all.yaml': yamlOf(
      secret('token', PLANTED, origins),
      upstream('app', { url: app.url, auth }),
      upstream('locked', { url: locked.url, auth }),
      upstream('oauth', {
        url: app.url,
        auth: { clientCredentials: { tokenUrl: locked.url, clientId: 'id', secretKeyRef } },
      }),
      upstream('elsewhere', { url: elsewhere.url, auth }),
      upstream('misplaced', { url: app.url, auth: { bearer: PLANTED } }),
      policy('all', { allow: ['*'], deny: ['forbidden'] }),
    ),
    'editor.jsonc': JSON.stringify({
      mcpServers: {
        editor: { url: app.url, headers: { Authorization: `Bearer ${PLANTED}` } },
        child: {
          command: process.execPath,
          args: ['-e', 'console.error(process.env.API_TOKEN)'],
          env: { API_TOKEN: PLANTED },
        },
      },
    }),
  });
  const server = await serve(['-f', folder, '--mcp-config', join(folder, 'editor.jsonc'), '--log-level', 'debug']);
  t.after(() => Promise.all([server, app, locked, elsewhere].map((part) => part.stop())));
  await server.connected('app', 'editor');
  await eventually(async () =>
    assert.ok(
      (await server.status()).upstreams.every(({ state }) => state !== 'connecting'),
      'still connecting',
    ),
  );

  const replies = [];
  const ask = async (path, method, params) =>
    replies.push(await (await post(server.url + path, method, params)).text());
  const calls = [
    ...['repeat', 'fail', 'crash', 'refused', 'strict', 'forbidden'].map((tool) => ['app', tool]),
    ...['editor', 'locked', 'oauth', 'elsewhere', 'child', 'misplaced'].map((name) => [name, 'repeat']),
  ];
  for (const [name, tool] of calls) {
    const code = `const result = await mcp.callTool("${name}", "${tool}"); console.log(result); return result`;
    await ask('/api/v1/mcp', 'tools/call', { name: 'execute_code', arguments: { code } });
    await ask(`/api/v1/mcp/${name}`, 'tools/call', { name: tool });
  }
  await ask('/api/v1/mcp', 'tools/call', { name: 'list_servers' });
  await ask('/api/v1/mcp', 'tools/list', {});
  const checked = await check(folder, '-f', '.', '--mcp-config', 'editor.jsonc');

  appendFileSync(join(folder, 'all.yaml'), `---\nkind: Secret\nstringData: {token: "${PLANTED}\n`);
  await eventually(() => assert.match(JSON.stringify(server.logs), /not valid YAML/));

  assert.equal(app.calls[0].headers.authorization, `Bearer ${PLANTED}`);
  assert.match(replies[0], /you sent/);
  assert.ok(replies.some((reply) => reply.includes('may not be sent to')));
  assert.deepEqual(elsewhere.requests, []);
  const seen = JSON.stringify([replies, checked, server.logs, await server.status(), await server.metrics()]);
  for (const form of [PLANTED, btoa(PLANTED), btoa(`id:${PLANTED}`)]) assert.ok(!seen.includes(form), form);
});
