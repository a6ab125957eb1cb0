import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { describe, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { findProgram } from '../../scripts/programs.ts';
import { needs } from '../support/needs.ts';
import { CLI, serve } from '../support/serve.ts';

const here = (file) => fileURLToPath(new URL(file, import.meta.url));

describe('Python peers', needs('python'), () => {
  const python = findProgram('python');

  async function startFastMcp(t, transport, path) {
    const child = spawn(python, [here('fastmcp_server.py'), transport], { stdio: ['ignore', 'pipe', 'ignore'] });
    t.after(() => child.kill('SIGKILL'));
    const [port] = await once(createInterface(child.stdout), 'line');
    return `${transport}=${transport}:http://127.0.0.1:${port}${path}`;
  }

  test('a script uses a FastMCP server over HTTP, SSE and stdio', { timeout: 120_000 }, async (t) => {
    const servers = await Promise.all([startFastMcp(t, 'http', '/mcp'), startFastMcp(t, 'sse', '/sse')]);
    servers.push(`stdio=stdio:${python}:${here('fastmcp_server.py')}:stdio`);
    const codemode = await serve(servers.flatMap((server) => ['--mcp-server', server]));
    t.after(() => codemode.stop());
    await codemode.connected();

    for (const name of ['http', 'sse', 'stdio']) {
      const { result, error } = await codemode.execute(`
        const notes = tools.${name};
        return [
          String(await notes.add({ a: 1234567890123456789n, b: 1 })),
          await notes.tag({ notes: [{ id: 1 }], name: null }),
          await notes.chatty(),
          await notes.fail().catch((error) => error.code + ': ' + error.message),
        ];`);
      assert.equal(error, undefined);
      assert.deepEqual(result.slice(0, 3), ['1234567890123456790', [{ id: 1, tags: ['untitled'] }], 'grüß dich']);
      assert.match(result[3], /^tool_error: .*the notebook is locked/);
    }
  });

  test("the Python SDK's client uses every endpoint and stdio, and FastMCP's client runs a script", async (t) => {
    const codemode = await serve();
    t.after(() => codemode.stop());
    await codemode.connected();
    const overStdio = [process.execPath, CLI, 'serve', '--stdio'];
    const { stdout } = await promisify(execFile)(python, [here('python_client.py'), codemode.url, ...overStdio]);
    const code = { tools: ['execute_code', 'list_servers', 'search_tools'], value: 3 };
    assert.deepEqual(JSON.parse(stdout), {
      fastmcp: 3,
      code,
      run_js: { tools: ['run_js'], value: 3 },
      proxy: { tools: ['add', 'divide', 'multiply', 'stats'], value: 3 },
      stdio: code,
    });
  });
});
