/** A real SDK server on stdio, with tools that show how it was started and can misbehave. */
import { spawn } from 'node:child_process';
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const flags = process.argv.slice(2);
const text = (value) => ({ content: [{ type: 'text', text: String(value) }] });
let cancelled = 0;

console.error(`started with ${process.env.API_TOKEN}`);
console.log('A banner that is not JSON');
if (flags.includes('stubborn')) {
  process.on('SIGTERM', () => {});
  setInterval(() => {}, 1000);
}

function build() {
  const server = new McpServer({ name: 'child', version: '1.0.0' });
  const tool = (name, handler) => server.registerTool(name, { inputSchema: z.looseObject({}) }, handler);
  tool('pid', () => text(process.pid));
  tool('env', () => text(JSON.stringify(process.env)));
  tool('big', ({ bytes }) => text('x'.repeat(bytes)));
  tool('exit', () => process.exit(3));
  tool('grandchild', () => text(spawn(process.execPath, ['-e', 'setTimeout(() => {}, 60000)']).pid));
  tool('cancelled', () => text(cancelled));
  tool('grow', () => (tool('grown', () => text('here')), text('done')));
  tool('wait', ({ ms }, { mcpReq }) => {
    mcpReq.signal.addEventListener('abort', () => cancelled++);
    return new Promise((resolve) => setTimeout(resolve, ms, text('waited')).unref());
  });
  tool('raw', ({ json }, { mcpReq }) => {
    process.stdout.write(`{"jsonrpc":"2.0","id":${mcpReq.id},"result":${json}}\r\n`);
    return new Promise(() => {});
  });
  return server;
}

serveStdio(build, flags.includes('2026') ? { legacy: 'reject' } : {});
