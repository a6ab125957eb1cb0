import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { test } from 'node:test';
import { CLI } from '../support/serve.ts';

function refusal(...args) {
  const olderNode = 'data:text/javascript,Object.defineProperty(process.versions, "node", {value: "20.19.0"})';
  const { status, stderr } = spawnSync(process.execPath, ['--import', olderNode, CLI, ...args], { encoding: 'utf8' });
  assert.equal(status, 1);
  return stderr;
}

test('on an older Node, the commands for a cluster say which one they need', () => {
  assert.match(refusal('operator'), /needs Node 24 or later/);
  assert.match(refusal('serve', '--cluster'), /needs Node 24 or later/);
});

test('a list of namespaces that is empty, malformed or contradicted is refused', () => {
  for (const list of ['', 'a,../b']) assert.match(refusal('operator', '--namespaces', list), /names of namespaces/);
  assert.match(refusal('operator', '--namespaces', 'a', '--all-namespaces'), /cannot be used with/);
});
