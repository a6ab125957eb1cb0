import { CODE_PATH } from '../runtime/http/app.ts';
import type { Demo } from './demo/demo.ts';

/** `script` holds no single quote. */
function curl(endpoint: string, script: string, needsToken = false): string {
  const code = script.replaceAll(/\s*\n\s*/g, ' ');
  const call = { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'execute_code', arguments: { code } } };
  const headers = "-H 'content-type: application/json' -H 'accept: application/json, text/event-stream'";
  const token = needsToken ? ' -H "authorization: Bearer $CODEMODE_TOKEN"' : '';
  return `curl -s ${endpoint} ${headers}${token} -d '${JSON.stringify(call)}'`;
}

function approvalSteps(endpoint: string, script: string, secretLink: string): string {
  return `
This script cancels orders, which needs your approval. Nothing is sent until you give it:

${curl(endpoint, script)}

Read its plan and decide in the console. Keep this link from your agent, which could otherwise approve itself:

${secretLink}

Then send the call again with {"resume":"EXECUTION_ID"} from its report as the arguments.
`;
}

interface Access {
  needsToken: boolean;
  secretLink?: string;
}

/** What to try first with the demo servers. */
export function welcome(url: string, { example, heldExample }: Demo, { needsToken, secretLink }: Access): string {
  const endpoint = url + CODE_PATH;
  const headers = needsToken ? { Authorization: 'Bearer TOKEN' } : undefined;
  return `
codemode is serving two demo servers, shop and calc. Send it a script that uses both:

${curl(endpoint, example, needsToken)}
${secretLink ? approvalSteps(endpoint, heldExample, secretLink) : ''}
To use it from your editor, add this to its MCP configuration:

${JSON.stringify({ mcpServers: { codemode: { type: 'http', url: endpoint, headers } } }, null, 2)}

For your own servers: npm start -- --mcp-server 'NAME=http:URL', and --help for the rest.
`;
}
