import assert from 'node:assert/strict';
import { test } from 'node:test';
import { eventually } from '../support/eventually.ts';
import { answer, createUpstreams, serverFor } from './harness.ts';

const SECRET = 'client s3cret&more';
const six = (make) => Promise.all(Array.from({ length: 6 }, make));

/** An issuer, and an upstream that takes only the tokens in `valid`. `refuse` may give the issuer's error. */
async function setUp(t, { refuse = (_request): any => undefined, origins = (both) => both, protocol = '2026' } = {}) {
  const client = createUpstreams(t);
  const valid = new Set();
  const issuer = await serverFor(
    t,
    {},
    {
      intercept(_, response) {
        const error = refuse(issuer.requests.at(-1));
        if (error) return answer(response, undefined, JSON.stringify(error), 400);
        const token = `access-token-${issuer.requests.length}`;
        valid.add(`Bearer ${token}`);
        return answer(
          response,
          undefined,
          JSON.stringify({ access_token: token, token_type: 'Bearer', expires_in: 3600 }),
        );
      },
    },
  );
  const intercept = ({ headers }, response) =>
    !valid.has(headers.authorization) && answer(response, undefined, '', 401);
  const server = await serverFor(t, { whoami: (_, { headers }) => headers.authorization }, { protocol, intercept });
  const useSecret = (value) => {
    const clientSecret = { value, origins: origins([issuer, server].map(({ url }) => new URL(url).origin)) };
    const oauth = { tokenUrl: issuer.url, clientId: 'pool', clientSecret, scopes: ['read', 'write'] };
    client.apply({ up: { endpoint: server.endpoint, credential: { headers: {}, oauth } } });
  };
  useSecret(SECRET);
  return { ...client, issuer, server, valid, useSecret };
}

test('a token is asked for as the grant specifies, is reused, and reaches no script', async (t) => {
  const { connected, text, issuer, server } = await setUp(t);
  await connected();
  assert.equal(await text('whoami'), 'Bearer [redacted]');
  assert.equal(issuer.requests.length, 1);
  const [{ headers, body }] = issuer.requests;
  assert.equal(headers.authorization, `Basic ${btoa('pool:client+s3cret%26more')}`);
  assert.deepEqual(Object.fromEntries(new URLSearchParams(body)), {
    grant_type: 'client_credentials',
    scope: 'read write',
    resource: server.url,
  });
});

for (const protocol of ['2026', '2025-sessions', 'sse']) {
  test(`when the upstream finds the token expired over ${protocol}, six calls share one refresh`, async (t) => {
    const { connected, text, issuer, server, valid } = await setUp(t, { protocol });
    await connected();
    for (const round of [1, 2]) {
      valid.clear();
      await six(() => text('whoami'));
      assert.deepEqual([issuer.requests.length, server.calls.length], [1 + round, 6 * round]);
    }
  });
}

test('a token is renewed before its stated end, and is never sent after it', async (t) => {
  const { connected, text, issuer, server } = await setUp(t, { protocol: '2025' });
  await connected();
  const tokensUsed = async () => {
    await six(() => text('whoami'));
    return [...new Set(server.calls.slice(-6).map(({ headers }) => headers.authorization))];
  };
  t.mock.timers.enable({ apis: ['Date'], now: Date.now() + 3601_000 });
  assert.deepEqual(await tokensUsed(), ['Bearer access-token-2']);
  t.mock.timers.tick(3000_000);
  assert.deepEqual(await tokensUsed(), ['Bearer access-token-2']);
  await eventually(async () => assert.deepEqual(await tokensUsed(), ['Bearer access-token-3']));
  assert.equal(issuer.requests.length, 3);
});

test('an issuer that takes the secret only in the body, and no resource, works', async (t) => {
  const refuse = ({ body }) => {
    const form = new URLSearchParams(body);
    if (form.get('client_secret') !== SECRET) return { error: 'invalid_client' };
    return form.has('resource') && { error: 'invalid_target' };
  };
  const { connected, text } = await setUp(t, { refuse });
  await connected();
  assert.equal(await text('whoami'), 'Bearer [redacted]');
});

test("an issuer's refusal is given without the secret, and a corrected secret takes effect", async (t) => {
  const refuse = ({ headers }) =>
    headers.authorization !== `Basic ${btoa('pool:corrected')}` && { error_description: `"${SECRET}" is wrong` };
  const { failsWith, connected, useSecret } = await setUp(t, { refuse });
  await failsWith(/no OAuth token from http.*HTTP 400: "\[redacted\]" is wrong/);
  useSecret('corrected');
  await connected();
});

test('an upstream that refuses every token does not cause a request to the issuer for each call', async (t) => {
  const { connected, call, issuer, valid } = await setUp(t, { protocol: '2025' });
  await connected();
  valid.has = () => false;
  t.mock.timers.enable({ apis: ['Date'], now: Date.now() });
  for (let n = 0; n < 5; n++) assert.match((await call('whoami')).failure.message, /HTTP 401.*did not run/);
  assert.equal(issuer.requests.length, 2);
});

for (const [missing, index] of [
  ["the token URL's", 0],
  ["the upstream's", 1],
] as const) {
  test(`nothing is sent unless the Secret allows ${missing} origin`, async (t) => {
    const { failsWith, issuer, server } = await setUp(t, { origins: (both) => both.toSpliced(index, 1) });
    await failsWith(/may not be sent to/);
    assert.deepEqual([issuer.requests, server.requests], [[], []]);
  });
}
