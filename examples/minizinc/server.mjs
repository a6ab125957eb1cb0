/** An MCP server on the legacy SSE transport, with one tool that runs MiniZinc. Usage: node server.mjs [PORT] */
import { execFile } from 'node:child_process';
import { createServer } from 'node:http';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { z } from 'zod';

const FLAGS =
  '--solver gecode --time-limit 20000 --json-stream --output-mode json --output-objective --input-from-stdin';

const SOLVE = {
  description: 'Solves a MiniZinc model. The solution has a value for each decision variable.',
  inputSchema: { problem: z.object({ model: z.string().describe('The text of the model, with its data') }) },
  outputSchema: {
    status: z.string().describe('SATISFIED, OPTIMAL_SOLUTION, UNSATISFIABLE or UNKNOWN'),
    solution: z.record(z.string(), z.unknown()).optional(),
    objective: z.number().optional(),
  },
};

function runMiniZinc(model, signal) {
  return new Promise((resolve, reject) => {
    // A mistake in the model is reported on standard output, which says more than the exit code.
    const child = execFile('minizinc', FLAGS.split(' '), { signal }, (error, stdout) =>
      error && !stdout ? reject(error) : resolve(stdout),
    );
    child.stdin.on('error', reject).end(model);
  });
}

async function solve({ problem }, { signal }) {
  const output = await runMiniZinc(problem.model, signal);
  const messages = JSON.parse(`[${output.replaceAll(/\}\s*\n\{/g, '},{')}]`);
  const last = (type) => messages.findLast((message) => message.type === type);
  if (last('error')) throw new Error(`${last('error').what}: ${last('error').message}`);

  const found = last('solution')?.output.json;
  const { _objective: objective, ...solution } = found ?? {};
  const status = last('status')?.status ?? (found ? 'SATISFIED' : 'UNKNOWN');
  const result = { status, ...(found && { solution, objective }) };
  return { content: [{ type: 'text', text: JSON.stringify(result) }], structuredContent: result };
}

const sessions = new Map();

async function openSession(response) {
  const transport = new SSEServerTransport('/messages', response);
  sessions.set(transport.sessionId, transport);
  response.on('close', () => sessions.delete(transport.sessionId));
  const server = new McpServer({ name: 'minizinc', version: '1.0.0' });
  server.registerTool('solve_constraint', SOLVE, solve);
  await server.connect(transport);
}

const http = createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url, 'http://localhost');
  const session = sessions.get(searchParams.get('sessionId'));
  // A page in a browser must not reach it by pointing a name of its own at this address.
  if (!/^(localhost|127\.0\.0\.1):/.test(request.headers.host)) response.writeHead(403).end();
  else if (pathname === '/sse') void openSession(response);
  else if (session) void session.handlePostMessage(request, response);
  else response.writeHead(404).end();
});

http.listen(Number(process.argv[2] ?? 8000), '127.0.0.1', () => {
  console.log(`http://localhost:${http.address().port}/sse`);
});
