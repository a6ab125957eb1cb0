import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { examplesIn } from '../support/project.ts';
import { CLI, serve } from '../support/serve.ts';

test('each editor configuration in the manual leads to a server that runs a script', async (t) => {
  const codemode = await serve();
  t.after(() => codemode.stop());
  const files = examplesIn('clients.md', 'json').map((json) => JSON.parse(json));
  assert.ok(files.length > 0);

  for (const file of files) {
    const { url, args } = (file.servers ?? file.mcpServers).codemode;
    const transport = url
      ? new StreamableHTTPClientTransport(new URL(url.replace('http://localhost:3000', codemode.url)))
      : new StdioClientTransport({ command: process.execPath, args: [CLI, ...args], stderr: 'ignore' });
    const client = new Client({ name: 'editor', version: '1.0.0' });
    await client.connect(transport);
    t.after(() => client.close());
    const { content } = await client.callTool({
      name: 'execute_code',
      arguments: { code: 'tools.calc.add({a: 1, b: 2})' },
    });
    assert.equal(JSON.parse(content[0].text).result, 3, content[0].text);
  }
});
