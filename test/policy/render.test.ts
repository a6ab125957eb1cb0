import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import fc from 'fast-check';
import { encodeConfig } from '#api/stored';
import { policy, secret, upstream } from '../support/resources.ts';
import { rendered } from './gate.ts';

const TOKEN = 'planted-7f3a9c';
const ORIGIN = 'https://mcp.example.com';
const secretKeyRef = { name: 'github', key: 'token' };
const withBearer = upstream('github', { auth: { bearer: { secretKeyRef } } });

test('each mistake in a resource is reported with its path', async () => {
  const mistakes = [
    [upstream('a', { codeMode: { blockTools: [] } }), /^spec\.codeMode\.blockTools: unknown field$/],
    [upstream('a', { url: undefined }), /^spec\.url: is required$/],
    [upstream('a', { url: `https://user:${TOKEN}@example.com/` }), /^spec\.url: .*without a user/],
    [upstream('a', { url: 'file:///etc/hosts' }), /^spec\.url: /],
    [upstream('a', { transport: 'stdio', command: 'sh' }), /^spec\.transport: .*spec\.command: unknown field/],
    [upstream('a', { auth: {} }), /^spec\.auth: needs one of/],
    [upstream('a', { auth: { bearer: TOKEN } }), /^spec\.auth\.bearer: expected object/],
    [upstream('a', { headers: [{ name: 'X-A' }] }), /^spec\.headers\[0\]: needs one of/],
    [upstream('a', { headers: [{ name: 'Host', value: 'other' }] }), /^spec\.headers\[0\]\.name: .*sets itself/],
    [upstream('a', { headers: [{ name: 'X-A', value: 'a\r\nX-B: b' }] }), /^spec\.headers\[0\]\.value: /],
    [upstream('a', { ...withBearer.spec, headers: [{ name: 'Authorization', value: TOKEN }] }), /name: is already set/],
    [upstream('a', { timeout: 30 }), /^spec\.timeout: must be a duration/],
    [upstream('My_Server'), /^metadata\.name: /],
    [{ ...policy('p'), deny: ['x'] }, /^deny: unknown field$/],
    [{ ...policy('p'), apiVersion: 'codemode.dev/v1' }, /^apiVersion: /],
    [policy('p', { deny: null }), /^spec\.deny: is empty/],
    [policy('p', { deny: ['get_secret, delete_repository'] }), /^spec\.deny\[0\]: must be one tool name/],
    [
      policy('p', { limits: { memoryMb: 8, timeout: '11m' } }),
      /^spec\.limits\.memoryMb: .*16; spec\.limits\.timeout: .*10m/,
    ],
  ];
  for (const [resource, expected] of mistakes) {
    const [status] = (await rendered([resource])).statuses;
    assert.deepEqual([status.accepted, status.reason], [false, 'InvalidSpec']);
    assert.match(status.message, expected as RegExp);
    assert.ok(!JSON.stringify(status).includes(TOKEN));
  }
});

test('one bad resource does not stop the others, whatever it holds', async () => {
  const survives = fc.asyncProperty(fc.jsonValue(), fc.jsonValue(), async (whole, spec) => {
    const { config, statuses } = await rendered([
      whole,
      { ...upstream('bad'), spec },
      { ...policy('bad'), spec },
      upstream('good'),
    ]);
    assert.deepEqual(
      statuses.map(({ accepted }) => accepted),
      [false, false, false, true],
    );
    assert.deepEqual(
      config.snapshot.upstreams.map(({ name }) => name),
      ['good'],
    );
  });
  await fc.assert(survives, { seed: 1 });
});

test('resources that share a name are all refused', async () => {
  const { config, statuses } = await rendered([
    upstream('a'),
    upstream('a'),
    policy('a'),
    policy('a', { allow: ['*'] }),
  ]);
  assert.deepEqual(
    statuses.map(({ reason }) => reason),
    Array(4).fill('DuplicateName'),
  );
  assert.deepEqual(config.snapshot.upstreams, []);
  assert.ok(config.snapshot.policies.every(({ invalid }) => invalid));
});

test('the stored bytes depend on content, and not on order', async () => {
  const resources = [
    withBearer,
    upstream('b'),
    upstream('c'),
    policy('x', { allow: ['a'] }),
    policy('y'),
    policy('y', { z: 1 }),
  ];
  const secrets = [secret('github', TOKEN)];
  const { config } = await rendered(resources, secrets);
  for (const shuffled of fc.sample(fc.shuffledSubarray(resources, { minLength: resources.length }), {
    seed: 1,
    numRuns: 20,
  })) {
    assert.deepEqual(encodeConfig((await rendered(shuffled, secrets)).config), encodeConfig(config));
  }
  const edited = await rendered(resources.with(3, policy('x', { allow: ['b'] })), secrets);
  assert.notEqual(edited.config.snapshot.revision, config.snapshot.revision);
});

test('a suspended upstream is not dialled, and its credential is not handed out', async () => {
  const { config, statuses } = await rendered(
    [upstream('github', { ...withBearer.spec, suspend: true })],
    [secret('github', TOKEN)],
  );
  assert.deepEqual(
    [statuses[0].reason, config.snapshot.upstreams[0].unavailable, config.credentials],
    ['Suspended', 'it is suspended', {}],
  );
});

describe('Secrets', () => {
  test('a credential carries its origins, and is in neither the snapshot nor a status', async () => {
    const headers = [
      { name: 'X-Key', secretKeyRef },
      { name: 'X-Team', value: 'data' },
      { name: 'Cookie', value: TOKEN },
    ];
    const origins = ' https://MCP.example.com:443/ , https://b.example.com';
    const { config, statuses } = await rendered(
      [upstream('github', { ...withBearer.spec, headers })],
      [secret('github', `${TOKEN}\n`, origins)],
    );
    const both = ['https://b.example.com', ORIGIN];
    assert.deepEqual(config.credentials.github.headers, {
      authorization: { value: `Bearer ${TOKEN}`, origins: both },
      'x-key': { value: TOKEN, origins: both },
      cookie: { value: TOKEN, origins: [ORIGIN] },
    });
    assert.deepEqual(config.snapshot.upstreams[0].headers, { 'x-team': 'data' });
    assert.ok(!JSON.stringify([encodeConfig(config).configMap, statuses]).includes(TOKEN));
  });

  const good = secret('github', TOKEN);
  const refusals = [
    ['SecretNotFound', secret('other', TOKEN)],
    ['SecretNotLabelled', { ...good, metadata: { ...good.metadata, labels: undefined } }],
    ['SecretNotLabelled', { ...good, metadata: { ...good.metadata, labels: { 'codemode.dev/credential': 'false' } } }],
    ['OriginNotAllowed', { ...good, metadata: { ...good.metadata, annotations: undefined } }],
    ...['*', 'http://mcp.example.com', `${ORIGIN}:8443`, `${ORIGIN}.test`, `${ORIGIN}/other`].map((origins) => [
      'OriginNotAllowed',
      secret('github', TOKEN, origins),
    ]),
    ['SecretKeyNotFound', { ...good, data: {} }],
    ['SecretInvalid', secret('github', `${TOKEN}\nX-Other: 1`)],
    ['SecretInvalid', secret('github', '')],
  ];

  test('a Secret is used only with the label, for a listed origin, and with a usable value', async () => {
    for (const [reason, refused] of refusals) {
      const { config, statuses } = await rendered([withBearer, upstream('other')], [refused]);
      assert.deepEqual([statuses[0].reason, statuses[1].reason, config.credentials], [reason, 'Accepted', {}]);
      assert.match(config.snapshot.upstreams[0].unavailable, /Secret "github"/);
      assert.ok(!JSON.stringify([config, statuses]).includes(TOKEN));
    }
  });

  test("with OAuth, the Secret must allow both the token URL's origin and the upstream's", async () => {
    const login = 'https://login.example.com';
    const resource = upstream('github', {
      auth: { clientCredentials: { tokenUrl: `${login}/token`, clientId: 'id', secretKeyRef } },
    });
    const renderFor = (origins) => rendered([resource], [secret('github', TOKEN, origins)]);
    for (const origins of [ORIGIN, login])
      assert.equal((await renderFor(origins)).statuses[0].reason, 'OriginNotAllowed');
    const { oauth } = (await renderFor(`${ORIGIN},${login}`)).config.credentials.github;
    assert.deepEqual(oauth.clientSecret, { value: TOKEN, origins: [login, ORIGIN] });
  });
});
