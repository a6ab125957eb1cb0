import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { folderWith } from '../support/folder.ts';
import { needs } from '../support/needs.ts';
import { policy, rego, upstream, yamlOf } from '../support/resources.ts';
import { serve } from '../support/serve.ts';
import { check } from './check.ts';

const RESOURCES = yamlOf(
  upstream('hr', { tools: [{ match: ['get_*'], readOnly: true, labels: ['hr'], labelsExpire: '90m' }] }),
  policy('agents', {
    subjects: ['key:agent', 'key:retired'],
    allow: ['is:read', 'delete_*'],
    approval: { tools: ['is:write'], approvers: ['group:sre', 'self'] },
    quotas: [{ tools: ['delete_*'], max: 10, per: '1h' }],
    mask: [{ tools: ['label:hr'], detect: ['email'], fields: ['ssn'], patterns: ['EMP-\\d+'] }],
  }),
  policy('everyone', { deny: ['drop'] }),
  policy('off', { subjects: ['key:retired', 'key:gone'], deny: ['*'] }),
  policy('trial', { mode: 'audit', deny: ['get_salary'] }),
);

describe('codemode check', { concurrency: 2 }, () => {
  const run = (files, ...flags) => check(folderWith({ 'r.yaml': RESOURCES, ...files }), '-f', 'r.yaml', ...flags);
  const cases = (text) => run({ 'cases.yaml': text }, '--cases', 'cases.yaml');

  test('explains an approval and a quota, which --expect allow does not pass', async () => {
    assert.deepEqual(await run({}, '--caller', 'key:agent', '--tool', 'hr/delete_person', '--expect', 'allow'), {
      code: 1,
      lines: [
        'Needs approval: key:agent calls hr/delete_person.',
        '  It counts as a write, since it has no readOnlyHint.',
        '  Policy "agents" grants it.',
        '  Policy "agents" asks group:sre or self to approve it within 24h: delete_person needs approval',
        '  Policy "agents" allows each caller 10 calls to delete_* in any 1h.',
        'Failed: expected allow.',
      ],
    });
  });

  test("explains masks, labels and audit mode, for a read that only the upstream's resource marks", async () => {
    assert.deepEqual((await run({}, '--caller', 'key:agent', '--tool', 'hr/get_salary')).lines, [
      'Allowed: key:agent calls hr/get_salary.',
      '  It is a read.',
      '  Policy "agents" grants it.',
      '  These are masked in its reply: e-mail addresses, the field ssn, matches of /EMP-\\d+/.',
      '  Its reply gives the caller the label "hr" for 1h30m.',
      '  Policy "trial" is in audit mode, and would deny it: it is on its deny list',
    ]);
  });

  test('--expect deny does not pass for a caller whom no policy names', async () => {
    const { code, lines } = await run({}, '--caller', 'key:agnet', '--tool', 'hr/drop', '--expect', 'deny');
    assert.equal(code, 1);
    assert.match(lines.at(-1), /no policy names this caller/);
  });

  test('--cases passes a table of decisions, however the file was saved', async () => {
    const text = `---
# the agent
- &agent {caller: "key:agent", tool: hr/get_salary, expect: allow}
- {<<: *agent, tool: hr/delete_person, expect: ask}
- {<<: *agent, tool: hr/list, annotations: {readOnlyHint: true}}
- {<<: *agent, tool: hr/list, expect: deny}
- {caller: "key:retired", tool: hr/get_salary, expect: deny}
- {caller: "key:gone", tool: hr/get_salary, expect: deny}
- {caller: "key:stranger", tool: hr/get_salary, expect: unknown-caller}
---
`;
    for (const saved of [text, `\ufeff${text.replaceAll('\n', '\r\n')}`]) {
      assert.deepEqual(await cases(saved), { code: 0, lines: ['Passed: 7 cases.'] });
    }
  });

  test('--cases names every case that fails, with its line and the reasons', async () => {
    const { code, lines } = await cases(`
- {caller: "key:agent", tool: hr/get_salary, expect: allow}
- {name: no drops, caller: "key:agent", tool: hr/drop, expect: allow}
- {caller: "key:agent", tool: rh/drop, expect: deny}
- {caller: "key:agent", tool: hr/drop, argumnets: {}, expect: deny}
- {caller: "key:agent", tool: hr/drop}
`);
    assert.equal(code, 1);
    assert.deepEqual(
      lines.filter((line) => !line.startsWith(' ')),
      [
        'cases.yaml:3: no drops: expected allow.',
        'cases.yaml:4: rh/drop: there is no such upstream; give it with -f or --mcp-server.',
        'cases.yaml:5: argumnets: unknown field.',
        'cases.yaml:6: expect: is required.',
        'Failed: 4 of 5 cases.',
      ],
    );
    assert.ok(lines.includes('    Policy "everyone" has it on its deny list.'));
  });

  test('a file with no cases does not pass', async () => {
    for (const text of ['# none\n', '[]']) {
      const { code, lines } = await cases(text);
      assert.equal(code, 1);
      assert.match(lines[0], /cases\.yaml: it (is empty|must be a list)/);
    }
  });

  test('a label that no upstream gives is a warning', async () => {
    const { code, lines } = await run(
      { 'p.yaml': yamlOf(policy('p', { deny: ['label:rh'] })) },
      '-f',
      'p.yaml',
      '--strict',
    );
    assert.equal(code, 1);
    assert.match(lines[0], /No upstream gives a label that matches "label:rh"/);
  });

  test('a label that Rego tests for, and no upstream gives, is a warning', needs('opa'), async () => {
    const rules = [
      'deny if "hr" in input.caller.labels',
      'deny if not "a" in input.execution.labels',
      'deny if input.labels[_] == "b"',
      'deny if { has := "c" in input.caller.labels; has }',
      'deny if "d" in input.arguments.labels',
    ];
    const hr = upstream('hr', { tools: [{ match: ['*'], labels: ['hr'] }] });
    const folder = folderWith({ 'r.yaml': yamlOf(hr, policy('p', { allow: ['*'], rego: rego(rules.join('\n')) })) });
    const { code, lines } = await check(folder, '-f', 'r.yaml', '--strict');
    assert.equal(code, 1);
    assert.match(lines[0], /tests for a label that no upstream gives: "a" or "b" or "c"\.$/);
  });

  test('an upstream gets no warning that nothing grants it while its policy is invalid', async () => {
    const broken = policy('p', { allow: ['*'], quotas: [{ tools: ['*'], max: 1, per: 'often' }] });
    const { lines } = await check(folderWith({ 'r.yaml': yamlOf(upstream('hr'), broken) }), '-f', 'r.yaml');
    assert.equal(lines.at(-1), 'Failed: 1 error, 0 warnings.');
  });

  test('self as the only approver is a warning for callers that cannot sign in as a person', async () => {
    const asking = (name, subjects, approvers?) => policy(name, { subjects, approval: { tools: ['*'], approvers } });
    const machines = ['key:bot', 'system:serviceaccount:ci:*', 'group:system:serviceaccounts:ci'];
    const folder = folderWith({
      'r.yaml': yamlOf(
        asking('machines', ['user:ann', ...machines]),
        asking('people', ['*', 'anonymous', 'user:ann', 'group:dev']),
        asking('prompted', machines, ['client']),
        asking('led', machines, ['self', 'key:lead']),
      ),
    });
    const { code, lines } = await check(folder, '-f', 'r.yaml', '--strict');
    assert.deepEqual([code, lines.at(-1)], [1, 'Failed: 0 errors, 1 warning.']);
    const named = machines.map((subject) => `"${subject}"`).join(' or ');
    assert.ok(lines[0].includes(`CodeModePolicy machines: Nobody can approve a call of ${named}: `), lines[0]);

    // With --caller, the secret link signs the server's owner in as that subject.
    for (const flags of [[], ['--caller', 'key:bot']]) {
      const server = await serve(['-f', `${folder}/r.yaml`, ...flags]);
      await server.stop();
      assert.equal(
        server.logs.some(({ msg }) => msg.includes('Nobody can approve')),
        flags.length === 0,
      );
    }
  });

  test('--namespace reads the files of many teams as the operator does for one', async () => {
    const within = (namespace, object) => ({ ...object, metadata: { ...object.metadata, namespace } });
    const folder = folderWith({
      'all.yaml': yamlOf(
        within('codemode', upstream('crm', { namespaces: ['team-*'] })),
        within('codemode', policy('no-writes', { deny: ['is:write'], namespaces: ['team-a', 'team-c'] })),
        ...['team-a', 'team-b'].map((team) => within(team, policy('agents', { allow: ['*'] }))),
        within('team-c', upstream('own', { tools: [{ match: ['*'], readOnly: true }] })),
      ),
    });
    const [a, b, c, both] = await Promise.all(
      ['team-a', 'team-b', 'team-c', 'team-a,team-b'].map((team) =>
        check(folder, '-f', '.', '--strict', '--namespace', team, '--tool', 'crm/drop', '--expect', 'deny'),
      ),
    );
    assert.deepEqual([a.code, b.code, c.code, both.code], [0, 1, 1, 2]);
    assert.match(b.lines[0], /^Allowed/);
    assert.match(c.lines.join(), /readOnly: could lift the shared policy "no-writes"/);
  });

  test('--strict accepts the Secrets that are declared to come from elsewhere, and no other', async () => {
    const names = ['external', 'sealed', 'encrypted', 'by-flag'];
    const upstreams = names.map((name) => upstream(name, { auth: { bearer: { secretKeyRef: { name, key: 'k' } } } }));
    const makers = [
      {
        apiVersion: 'external-secrets.io/v1',
        kind: 'ExternalSecret',
        metadata: { name: 'by-flag' },
        spec: { target: { name: 'external' } },
      },
      { apiVersion: 'bitnami.com/v1alpha1', kind: 'SealedSecret', metadata: { name: 'sealed' } },
      {
        apiVersion: 'v1',
        kind: 'Secret',
        metadata: { name: 'encrypted' },
        data: { k: 'ENC[AES256_GCM,data:x]' },
        sops: {},
      },
    ];
    const files = { 'u.yaml': yamlOf(...upstreams, ...makers) };
    const { code, lines } = await run(files, '-f', 'u.yaml', '--strict');
    assert.deepEqual([code, lines.length], [1, 2]);
    assert.match(lines[0], /no Secret "by-flag"/);
    assert.equal((await run(files, '-f', 'u.yaml', '--strict', '--external-secret', 'by-*')).code, 0);
  });
});
