import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { discoverOAuthProtectedResourceMetadata, extractWWWAuthenticateParams } from '@modelcontextprotocol/client';
import { eventually } from '../support/eventually.ts';
import { folderWith } from '../support/folder.ts';
import { examplesIn } from '../support/project.ts';
import { post, serve } from '../support/serve.ts';
import { suiteScope } from '../support/suite-scope.ts';
import { startUpstream } from '../support/upstreams.ts';
import { total } from '../telemetry/exposition.ts';
import { startIssuer } from './fixtures.ts';

const ENDPOINTS = ['/api/v1/mcp', '/mcp', '/api/v1/mcp/wiki'];

describe('callers of a running server, under the policy in the docs', () => {
  const scope = suiteScope(after);
  let issuer, upstream, server;
  before(async () => {
    issuer = await startIssuer(scope);
    upstream = await startUpstream({ get_page: () => 'text' });
    scope.after(() => upstream.stop());
    server = await serve([
      `--file=${folderWith({ 'policy.yaml': examplesIn('callers.md', 'yaml')[0] })}`,
      `--mcp-server=${upstream.flag('wiki')}`,
      `--api-keys=${folderWith({ ci: 'key-of-ci\n', stranger: 'key-of-stranger\n' })}`,
      `--oidc-issuer=${issuer.url}`,
      '--oidc-audience=codemode-test',
    ]);
    scope.after(() => server.stop());
    await server.connected();
  });
  const list = (path, token?) => post(server.url + path, 'tools/list', {}, { token });

  test("without a token, every endpoint leads the SDK's client to the issuer", async () => {
    for (const path of ENDPOINTS) {
      const response = await list(path);
      const { resourceMetadataUrl, error } = extractWWWAuthenticateParams(response);
      assert.deepEqual([response.status, error], [401, undefined]);
      assert.equal(String(resourceMetadataUrl), `${server.url}/.well-known/oauth-protected-resource${path}`);
      const metadata = await discoverOAuthProtectedResourceMetadata(server.url + path, { resourceMetadataUrl });
      assert.deepEqual([metadata.resource, metadata.authorization_servers], [server.url + path, [issuer.url]]);
    }
    assert.equal(total(await server.metrics(), 'codemode_http_refusals_total', { status: '401' }), ENDPOINTS.length);
  });

  test('a bad token is invalid_token, with the cause', async () => {
    const response = await list('/mcp', await issuer.token({ aud: 'other' }));
    assert.equal(response.status, 401);
    assert.match(
      response.headers.get('www-authenticate'),
      /^Bearer error="invalid_token", error_description="[^"]*audience/,
    );
  });

  test('a caller that no policy names gets 403, with the subject to add', async () => {
    const strangers = { 'key:stranger': 'key-of-stranger', 'user:key:ci': await issuer.token({ sub: 'key:ci' }) };
    for (const [subject, token] of Object.entries(strangers)) {
      const response = await list('/api/v1/mcp', token);
      assert.equal(response.status, 403);
      assert.ok((await response.text()).includes(subject));
    }
  });

  test("a key and a group's member can call tools, and their tokens go nowhere else", async () => {
    const tokens = { 'key:ci': 'key-of-ci', 'user:ada': await issuer.token({ groups: ['data'] }) };
    for (const [subject, token] of Object.entries(tokens)) {
      assert.equal((await server.execute('return await tools.wiki.get_page({})', { token })).result, 'text');
      await eventually(() => assert.ok(server.logs.some((line) => line.event === 'call' && line.caller === subject)));
      const seen = JSON.stringify([upstream.requests, server.logs, await server.metrics(), await server.status()]);
      assert.ok(!seen.includes(token));
    }
  });
});

test('behind a proxy, the challenge and the metadata use the public URL', async (t) => {
  const publicUrl = 'https://gateway.invalid/tools';
  const server = await serve([`--api-keys=${folderWith({ ci: 'k' })}`, `--public-url=${publicUrl}/`]);
  t.after(() => server.stop());
  const { headers } = await post(`${server.url}/mcp?x="y"`, 'tools/list', {});
  assert.equal(
    headers.get('www-authenticate'),
    `Bearer resource_metadata="${publicUrl}/.well-known/oauth-protected-resource/mcp"`,
  );
  const metadata = await (await fetch(`${server.url}/.well-known/oauth-protected-resource/mcp`)).json();
  assert.deepEqual([metadata.resource, metadata.authorization_servers], [`${publicUrl}/mcp`, undefined]);
});
