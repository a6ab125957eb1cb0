import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { EMPTY_CONFIG } from '#api/snapshot';
import { needs } from '../support/needs.ts';
import { policy, rego, upstream } from '../support/resources.ts';
import { caller, gate, gateOver } from './gate.ts';

describe('when something is missing or wrong', () => {
  const all = policy('all', { allow: ['*'] });

  test("with no grant a tool is unknown, and the upstream's status says so", async () => {
    const { outcome, statuses } = await gate(policy('p', { upstreams: ['github'], allow: ['*'] }));
    assert.equal(outcome('hr/get_salary'), 'unknown_tool');
    assert.deepEqual(
      statuses.map(({ warning }) => warning?.reason),
      [undefined, undefined, 'NoPolicyGrants'],
    );
  });

  test('a caller whom no policy names is not known', async () => {
    const { judge } = await gate(policy('p', { subjects: ['key:alice'], allow: ['*'] }));
    assert.deepEqual(
      ['key:alice', 'key:bob'].map((subject) => judge.rules.for(caller(subject)).known),
      [true, false],
    );
  });

  test('a policy with a misspelt field denies what it covers, and no more', async () => {
    const { call, outcome, statuses } = await gate(
      policy('typo', { subjects: ['key:alice'], upstreams: ['hr'], denny: ['x'] }),
      all,
    );
    assert.equal(statuses[0].message, 'spec.denny: unknown field');
    assert.match(call('hr/get_salary').failure.message, /Policy "typo" is invalid/);
    assert.equal(outcome('hr/get_salary'), 'policy_denied');
    assert.equal(outcome('github/get_issue'), 'allowed');
    assert.equal(outcome('hr/get_salary', {}, { caller: caller('key:bob') }), 'allowed');
  });

  test('an invalid policy grants nothing, and the error says why', async () => {
    const { failure } = (await gate(policy('typo', { allow: ['*'], denny: [] }))).call('hr/get_salary');
    assert.equal(failure.code, 'unknown_tool');
    assert.match(failure.message, /Policy "typo" is invalid/);
  });

  test('a policy whose scope cannot be read denies everything', async () => {
    const scopes = [{ subjects: undefined }, { subjects: 'key:bob' }, { subjects: ['bob'] }, { upstreams: [] }];
    for (const broken of [
      ...scopes.map((scope) => policy('p', scope)),
      { kind: 'CodeModePolicyy' },
      { ...policy('p'), spec: null },
    ]) {
      assert.equal((await gate(broken, all)).outcome('github/get_issue'), 'policy_denied', JSON.stringify(broken));
    }
  });

  test('Rego that does not compile denies what its policy covers', needs('opa'), async () => {
    const { outcome, statuses } = await gate(
      policy('p', { upstreams: ['hr'], rego: rego('deny if input.tol == "x"') }),
      all,
    );
    assert.deepEqual([outcome('hr/get_salary'), outcome('github/get_issue')], ['policy_denied', 'allowed']);
    assert.equal(statuses[0].reason, 'InvalidRego');
    assert.match(statuses[0].message, /^spec\.rego, line 2, column 9: .*input\.tol/);
  });

  test('an upstream is denied until each required policy exists and covers it', async () => {
    const hr = upstream('hr', { requiredPolicies: ['privacy'] });
    const { call, outcome, statuses } = await gate(hr, all);
    assert.equal(statuses[0].reason, 'RequiredPolicyMissing');
    assert.match(call('hr/get_salary').failure.message, /required policy "privacy" does not exist/);
    assert.equal(outcome('github/get_issue'), 'allowed');
    assert.equal(
      (await gate(hr, all, policy('privacy', { upstreams: ['github'] }))).outcome('hr/get_salary'),
      'policy_denied',
    );
    assert.equal((await gate(hr, all, policy('privacy', { upstreams: ['hr'] }))).outcome('hr/get_salary'), 'allowed');
  });

  test('a policy that names an absent upstream says so, and still holds for the others', async () => {
    const { outcome, statuses } = await gate(policy('p', { upstreams: ['hr', 'gihtub', 'new-*'], allow: ['*'] }));
    assert.deepEqual(statuses[0].warning, {
      reason: 'UpstreamNotFound',
      message: 'There is no upstream named "gihtub".',
    });
    assert.equal(outcome('hr/get_salary'), 'allowed');
  });

  test('only the tools of an upstream that is down fail, with the cause', async () => {
    const { catalog, call, outcome } = await gate(all);
    catalog.set({ alias: 'hr', tools: [], unavailable: 'connection refused' });
    assert.match(call('hr/get_salary').failure.message, /connection refused/);
    assert.deepEqual([outcome('hr/get_salary'), outcome('github/get_issue')], ['upstream_unavailable', 'allowed']);
  });

  test('without a snapshot, all is denied', () => {
    const { judge, outcome } = gateOver(EMPTY_CONFIG.snapshot);
    assert.equal(judge.rules.for(caller('anonymous')).known, false);
    assert.equal(outcome('github/get_issue'), 'unknown_tool');
  });
});
