import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { UnsecuredJWT } from 'jose';
import { oidcTokens } from '#runtime/auth/oidc';
import { eventually } from '../support/eventually.ts';
import { folderWith } from '../support/folder.ts';
import { authenticator, signingKey, startIssuer } from './fixtures.ts';

const now = () => Math.floor(Date.now() / 1000);

async function setUp(t, alg?) {
  const issuer = await startIssuer(t, alg);
  return { issuer, auth: await authenticator(t, issuer.options) };
}

describe('OIDC tokens', { concurrency: true }, () => {
  for (const alg of ['RS256', 'PS256', 'ES256', 'EdDSA']) {
    test(`a token signed with ${alg} gives a user with groups and claims`, async (t) => {
      const { issuer, auth } = await setUp(t, alg);
      const caller = await auth.check(
        await issuer.token({ groups: ['data'], aud: ['other', 'codemode-test'], team: 'x' }),
      );
      assert.deepEqual([caller.subject, caller.groups, caller.claims.team], ['user:ada', ['data'], 'x']);
    });
  }

  test('a token is verified once, and is refused from the moment it expires', async (t) => {
    const { issuer, auth } = await setUp(t);
    const token = await issuer.token();
    assert.equal(await auth.check(token), auth.check(token));

    const brief = await issuer.token({ exp: now() + 3 });
    assert.equal((await auth.check(brief)).subject, 'user:ada');
    await eventually(async () => assert.match((await auth.check(brief)).refused, /expired/));
  });

  test('a bad token is refused with the cause', async (t) => {
    const { issuer, auth } = await setUp(t);
    const sharedSecret = { alg: 'HS256', kid: 'first', privateKey: Buffer.from(JSON.stringify(issuer.keys[0].jwk)) };
    const cases: any = [
      [issuer.token({ aud: 'other' }), /audience must be codemode-test/],
      [issuer.token({ aud: undefined }), /audience must be/],
      [issuer.token({ iss: `${issuer.url}/other` }), /trusted issuer/],
      [issuer.token({ iss: undefined }), /trusted issuer/],
      [issuer.token({ exp: now() - 1 }), /expired/],
      [issuer.token({ exp: undefined }), /exp claim is missing/],
      [issuer.token({ nbf: now() + 300 }), /nbf claim is not valid/],
      [issuer.token({ sub: undefined }), /sub claim is missing/],
      [issuer.token({ sub: '' }), /sub claim is not valid/],
      [issuer.token({ sub: ['ada'] }), /sub claim is not valid/],
      [issuer.token({}, await signingKey('first')), /signature/],
      [issuer.token({}, sharedSecret), /must be signed with/],
      [
        new UnsecuredJWT({ iss: issuer.url, aud: 'codemode-test', sub: 'ada', exp: now() + 60 }).encode(),
        /must be signed with/,
      ],
      ['a.b.c', /trusted issuer/],
    ];
    for (const [token, cause] of cases) {
      const refusal = await auth.check(await token);
      assert.equal(refusal.status, 401, String(cause));
      assert.match(refusal.refused, cause);
    }
  });

  test('a token from an issuer whose clock is a little ahead works at once', async (t) => {
    const { issuer, auth } = await setUp(t);
    assert.equal((await auth.check(await issuer.token({ nbf: now() + 20 }))).subject, 'user:ada');
  });

  test('a user cannot pose as another kind of caller, by subject or by group', async (t) => {
    const issuer = await startIssuer(t);
    const auth = await authenticator(t, { ...issuer.options, apiKeysDir: folderWith({ 'user:ada': 'k' }) });
    for (const sub of ['key:ci', 'anonymous', 'system:serviceaccount:agents:bot', 'group:admins']) {
      assert.equal((await auth.check(await issuer.token({ sub }))).subject, `user:${sub}`);
    }
    const groups = ['system:serviceaccounts', 'system:serviceaccounts:agents', 7, ['nested'], 'data'];
    assert.deepEqual((await auth.check(await issuer.token({ groups }))).groups, ['data']);
    assert.deepEqual((await auth.check(await issuer.token({ groups: 'solo' }))).groups, ['solo']);
    assert.equal(auth.check('k').subject, 'key:user:ada');
  });

  test('a new key works on first use, and a withdrawn one stops working even for a token seen before', async (t) => {
    const { issuer, auth } = await setUp(t);
    const old = await issuer.token();
    assert.equal((await auth.check(old)).subject, 'user:ada');

    issuer.keys = [await signingKey('second')];
    assert.equal((await auth.check(await issuer.token())).subject, 'user:ada');
    assert.match((await auth.check(old)).refused, /does not publish/);
  });

  test('many tokens with unknown keys cost the issuer one fetch', async (t) => {
    const { issuer, auth } = await setUp(t);
    await auth.check(await issuer.token());
    const stranger = await signingKey('unknown');
    const tokens = await Promise.all(
      Array.from({ length: 50 }, (_, n) => issuer.token({}, { ...stranger, kid: `k${n}` })),
    );

    issuer.requests = 0;
    const refusals = await Promise.all(tokens.map(auth.check));
    assert.deepEqual(new Set(refusals.map(({ status }) => status)), new Set([401]));
    assert.equal(issuer.requests, 2);
  });

  test('an issuer that is down at the start gives 503 until it is back, and API keys work meanwhile', async (t) => {
    const issuer = await startIssuer(t);
    issuer.down = true;
    const auth = await authenticator(t, { ...issuer.options, apiKeysDir: folderWith({ ci: 'k' }) });
    const token = await issuer.token();
    assert.equal((await auth.check(token)).status, 503);
    assert.equal(auth.check('k').subject, 'key:ci');
    assert.match(auth.logs.join(''), /openid-configuration: HTTP 500/);

    issuer.down = false;
    assert.equal((await auth.check(token)).subject, 'user:ada');
  });

  test('a final slash on the issuer flag does no harm', async (t) => {
    const issuer = await startIssuer(t);
    const auth = await authenticator(t, { ...issuer.options, oidcIssuer: `${issuer.url}/` });
    assert.equal((await auth.check(await issuer.token())).subject, 'user:ada');
  });

  test('a discovery document that names another issuer is not trusted', async (t) => {
    const issuer = await startIssuer(t);
    issuer.document.issuer = `${issuer.url}/other`;
    const auth = await authenticator(t, issuer.options);
    assert.equal((await auth.check(await issuer.token())).status, 503);
    assert.equal((await auth.check(await issuer.token({ iss: issuer.document.issuer }))).status, 401);
    assert.match(auth.logs.join(''), /calls itself/);
  });

  test('flags that would be unsafe or useless stop the start', async (t) => {
    const issuer = await startIssuer(t);
    const cases: any = [
      [{ oidcIssuer: issuer.url }, /needs --oidc-audience/],
      [{ oidcAudience: 'a' }, /needs --oidc-issuer/],
      [{ oidcIssuer: 'login', oidcAudience: 'a' }, /must be an https URL/],
      [{ ...issuer.options, publicUrl: 'codemode' }, /--public-url must be/],
      [{ serviceAccountAuth: true }, /only in a pod/],
    ];
    for (const [options, message] of cases) await assert.rejects(authenticator(t, options), message);
  });

  test('keys are fetched without TLS only from loopback', () => {
    // This builds the settings and fetches nothing.
    assert.throws(() => oidcTokens('http://login.invalid', 'a'), /must be an https URL/);
    assert.throws(() => oidcTokens('http://127.0.0.1.invalid', 'a'), /must be an https URL/);
  });
});
