import assert from 'node:assert/strict';
import { test } from 'node:test';
import { statusOf } from '#operator/conditions';
import { eventsFor } from '#operator/events';
import { patienceFor } from '#operator/pacing';

const SHOP = {
  kind: 'McpUpstream',
  name: 'shop',
  generation: 1,
  accepted: true,
  reason: 'Accepted',
  message: 'Valid.',
};

function pod(name, { revision = 'new', ...upstream }: any = {}) {
  const shop = { generation: 1, state: 'connected', tool_count: 3, ...upstream };
  return { pod: name, revision, upstreams: new Map([['shop', shop]]), policies: new Map() };
}

function judge(answers, previous?, { outcome = SHOP, now = 'later', silent = [] } = {}) {
  const pool = { size: answers.length + silent.length, answers, silent };
  return statusOf(outcome, { revision: 'new', pool }, previous, now);
}

const ready = (status) => status.conditions[1];
const CONNECTED = judge([pod('a')], undefined, { now: 'earlier' });

test('an upstream is Ready only when every pod has its generation and is connected', () => {
  assert.equal(ready(judge([pod('a'), pod('b', { generation: 0 })])).reason, 'Loading');
  assert.equal(ready(judge([pod('a'), pod('b', { state: 'connecting' })])).reason, 'Connecting');
  const partly = judge([pod('a'), pod('b', { state: 'unavailable', last_error: 'refused' })], CONNECTED);
  assert.equal(ready(partly).message, 'Pod b cannot reach it: refused');
  assert.equal(judge([pod('a'), pod('b', { tool_count: 2 })]).toolCount, 2);
});

test('an upstream that acts as each user is Ready before any has come, and says so', () => {
  const unused = { users: 0, tool_count: 0 };
  const waiting = judge([pod('a', unused), pod('b', unused)]);
  assert.deepEqual([ready(waiting).status, ready(waiting).reason, waiting.toolCount], ['True', 'NoUserYet', undefined]);
  const used = judge([pod('a', unused), pod('b', { users: 2 })]);
  assert.deepEqual([ready(used).reason, used.toolCount], ['Connected', 3]);
});

test('an upstream whose last user has left gets a normal Event, and one that is down gets a warning', () => {
  const resource = { kind: 'McpUpstream', metadata: { name: 'shop' }, status: CONNECTED };
  const told = (report) =>
    eventsFor(resource, judge([pod('a', report)], CONNECTED), 'later').map(({ type, reason }) => `${type} ${reason}`);
  assert.deepEqual(told({ users: 0 }), ['Normal NoUserYet']);
  assert.deepEqual(told({ state: 'unavailable' }), ['Warning UpstreamUnavailable']);
});

test('a resource that was deleted and made again is not Ready on the word of pods that have the old one', () => {
  assert.equal(ready(judge([pod('a', { revision: 'old' })])).reason, 'Loading');
});

test('an edit is not Ready on the strength of the generation before it', () => {
  const edited = judge([pod('a', { generation: 2, state: 'connecting' })], CONNECTED, {
    outcome: { ...SHOP, generation: 2 },
  });
  assert.equal(ready(edited).reason, 'Connecting');
});

test('neither an edit to another resource nor a new pod causes a write', () => {
  for (const other of [pod('b', { revision: 'old' }), pod('b', { state: 'connecting', tool_count: 0 })]) {
    assert.equal(patienceFor(CONNECTED, judge([pod('a'), other], CONNECTED)), undefined);
  }
});

test('a failure is written at once, but a silent pod or a reworded error only if it lasts', () => {
  const failing = (last_error, previous) => judge([pod('a', { state: 'unavailable', last_error })], previous);
  const down = failing('port 1', CONNECTED);
  assert.equal(patienceFor(CONNECTED, down), 0);
  assert.ok(patienceFor(down, failing('port 2', down)) > 0);
  assert.ok(patienceFor(CONNECTED, judge([], CONNECTED, { silent: [{ pod: 'a', error: 'reset' }] })) > 0);
});

test('a policy that one pod cannot use is not Ready, with the pod and the cause, until it can', () => {
  const outcome = { ...SHOP, kind: 'CodeModePolicy', name: 'agents' };
  const loaded = (name, error?) => ({ ...pod(name), policies: new Map([['agents', { generation: 1, error }]]) });
  const failed = judge([loaded('a'), loaded('b', 'its module is missing')], undefined, { outcome });
  assert.deepEqual([ready(failed).status, ready(failed).reason], ['False', 'LoadFailed']);
  assert.match(ready(failed).message, /^Pod b .*denies every call.*: its module is missing$/);
  assert.equal(ready(judge([loaded('a'), loaded('b')], failed, { outcome })).reason, 'Loaded');
});

test('the time of a transition changes only with the status', () => {
  const down = judge([pod('a', { state: 'unavailable' })], CONNECTED);
  assert.deepEqual(
    down.conditions.map(({ lastTransitionTime }) => lastTransitionTime),
    ['earlier', 'later'],
  );
});

test("an upstream's error is cut to a length and a form that the API server takes", () => {
  const { message } = ready(judge([pod('a', { state: 'unavailable', last_error: `.${'🙂'.repeat(9000)}` })]));
  assert.ok(message.length <= 1024 && message.isWellFormed());
});
