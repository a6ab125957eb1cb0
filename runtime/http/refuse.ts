import type { ServerResponse } from 'node:http';

const SERVER_ERROR = -32000;

export function sendJson(response: ServerResponse, status: number, json: string): void {
  response
    .writeHead(status, ['content-type', 'application/json', 'content-length', String(Buffer.byteLength(json))])
    .end(json);
}

/** Turns a request away before it reaches an endpoint, in the form that MCP clients show to their users. */
export function refuse(
  response: ServerResponse,
  status: number,
  message: string,
  code = SERVER_ERROR,
  id: unknown = null,
): void {
  if (status === 503) response.setHeader('retry-after', '1');
  sendJson(response, status, JSON.stringify({ jsonrpc: '2.0', id, error: { code, message } }));
}
