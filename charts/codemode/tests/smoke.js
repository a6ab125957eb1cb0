// Run by `helm test`, with the names of the checks as arguments.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

function execute(code, headers) {
  return fetch('http://codemode:3000/api/v1/mcp', {
    method: 'POST',
    signal: AbortSignal.timeout(10_000),
    headers: { 'content-type': 'application/json', accept: 'application/json, text/event-stream', ...headers },
    body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'execute_code', arguments: { code } } }),
  });
}

const checks = {
  async 'refuses-strangers'() {
    assert.equal((await execute('return 1')).status, 401, 'a request without a token must get 401');
  },
  async 'runs-a-script'() {
    const token = readFileSync('/var/run/codemode/token', 'utf8');
    const response = await execute('return 6 * 7', { authorization: `Bearer ${token}` });
    assert.notEqual(response.status, 403, "the test's policy has not reached the pool: does an operator serve this namespace?");
    assert.match(await response.text(), /result\\":42/);
  },
};

// The test's policy is created a moment before this pod, so the first tries may be early.
const deadline = Date.now() + 45_000;
for (const name of process.argv.slice(1)) {
  for (;;) {
    try {
      await checks[name]();
      break;
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(500);
    }
  }
  console.log('ok', name);
}
