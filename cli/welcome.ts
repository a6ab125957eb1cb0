import { CODE_PATH } from '../runtime/http/app.ts';

/** What to try first with the demo servers. `example` holds no single quote. */
export function welcome(url: string, example: string): string {
  const endpoint = url + CODE_PATH;
  const code = example.replaceAll(/\s*\n\s*/g, ' ');
  const call = { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'execute_code', arguments: { code } } };
  return `
codemode is serving two demo servers, shop and calc. Send it a script that uses both:

curl -s ${endpoint} -H 'content-type: application/json' -H 'accept: application/json, text/event-stream' -d '${JSON.stringify(call)}'

Or add it to your editor's MCP configuration:

${JSON.stringify({ mcpServers: { codemode: { type: 'http', url: endpoint } } }, null, 2)}

For your own servers: npm start -- --mcp-server 'NAME=http:URL', and --help for the rest.
`;
}
