import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { after, before, describe, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { needs } from '../support/needs.ts';
import { rpc, serve } from '../support/serve.ts';
import { startUpstream } from '../support/upstreams.ts';

const example = (file) => fileURLToPath(new URL(`../../examples/minizinc/${file}`, import.meta.url));
const sum = (numbers, take) => numbers.reduce((total, number, index) => total + number * take[index], 0);

describe('the MiniZinc example', needs('minizinc', 'opa'), () => {
  let solver, other, codemode;
  before(async () => {
    solver = spawn(process.execPath, [example('server.mjs'), '0'], { stdio: ['ignore', 'pipe', 'inherit'] });
    const [url] = await once(createInterface(solver.stdout), 'line');
    other = await startUpstream({ solve_constraint: () => 'reached' });
    const servers = ['--mcp-server', `minizinc=sse:${url}`, '--mcp-server', other.flag('other')];
    codemode = await serve(['--stateless', ...servers, '--policy', example('policy.rego')]);
    await codemode.connected();
  });
  after(() => Promise.all([solver.kill(), other.stop(), codemode.stop()]));

  async function solutionOf(script) {
    const args = [example('send.mjs'), example(script), `${codemode.url}/mcp`];
    const { stdout } = await promisify(execFile)(process.execPath, args);
    return JSON.parse(JSON.parse(stdout).output);
  }

  async function errorOf(code) {
    const { content } = await rpc(`${codemode.url}/mcp`, 'tools/call', { name: 'run_js', arguments: { code } });
    return JSON.parse(content[0].text).error;
  }

  test('places four queens so that none attacks another', async () => {
    const { row } = await solutionOf('queens.js');
    assert.ok(row.every((place) => place >= 1 && place <= 4));
    for (const slope of [-1, 0, 1]) assert.equal(new Set(row.map((place, column) => place + slope * column)).size, 4);
  });

  test('fills the knapsack to the optimum of 29', async () => {
    const { status, take, value } = await solutionOf('knapsack.js');
    assert.deepEqual([status, value, sum([3, 4, 8, 8, 10], take)], ['OPTIMAL_SOLUTION', 29, 29]);
    assert.ok(take.every((count) => count === 0 || count === 1));
    assert.ok(sum([2, 3, 4, 5, 9], take) <= 20);
  });

  test('colours five nodes with three colours, no two neighbours alike', async () => {
    const { colours, colour } = await solutionOf('colouring.js');
    assert.deepEqual([colours, colour.length, new Set(colour).size], [3, 5, 3]);
    for (const [a, b] of ['12', '13', '23', '24', '35', '45']) assert.notEqual(colour[+a - 1], colour[+b - 1]);
  });

  test("a mistake in a model comes back in MiniZinc's words", async () => {
    const code = 'await tools.minizinc.solve_constraint({problem: {model: "constraint x > 1;"}})';
    assert.match(await errorOf(code), /undefined identifier `x'/);
  });

  test('the policy lets no other call through', async () => {
    assert.match(await errorOf('await tools.other.solve_constraint({})'), /policy_denied/);
    assert.deepEqual(other.calls, []);
  });
});
