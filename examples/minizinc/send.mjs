/** Sends a script to `run_js` as an agent would, and prints the answer. Usage: node send.mjs FILE [URL] */
import { readFile } from 'node:fs/promises';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';

const [file, url = 'http://localhost:3000/mcp'] = process.argv.slice(2);

const client = new Client({ name: 'minizinc-example', version: '1.0.0' });
await client.connect(new StreamableHTTPClientTransport(new URL(url)));
const { content, isError } = await client.callTool({
  name: 'run_js',
  arguments: { code: await readFile(file, 'utf8') },
});
await client.close();

console.log(content[0].text);
if (isError) process.exitCode = 1;
