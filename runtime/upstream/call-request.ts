import type { Tool } from '@modelcontextprotocol/client';
import { isRecord, parseJson } from '../json.ts';
import type { ToolCall } from './tool-call.ts';

/** What the 2026 revision adds to each request in place of a handshake: members of `_meta`, as JSON text. */
export type Envelope = string | undefined;

interface Mirror {
  path: string[];
  header: string;
}

const HEADER_TOKEN = /^[!#$%&'*+.^_`|~\w-]+$/;
const PLAIN_HEADER_VALUE = /^[!-~](?:[\t -~]*[!-~])?$/;
const LOOKS_ENCODED = /^=\?base64\?.*\?=$/;

const mirrorsByTool = new WeakMap<Tool, Mirror[]>();

/** The arguments go in as the very text that policy judged. */
export function callText(id: number, { request, requestState }: ToolCall, envelope: Envelope): string {
  let meta = envelope ? `,${envelope}` : '';
  if (request.onProgress) meta += `,"progressToken":${id}`;
  for (const key in request.meta) meta += `,${JSON.stringify(key)}:${JSON.stringify(request.meta[key])}`;

  let params = `"name":${JSON.stringify(request.tool)},"arguments":${request.argumentsJson}`;
  if (requestState !== undefined) params += `,"requestState":${JSON.stringify(requestState)}`;
  if (meta) params += `,"_meta":{${meta.slice(1)}}`;
  return `{"jsonrpc":"2.0","id":${id},"method":"tools/call","params":{${params}}}`;
}

/** The 2026 revision repeats the method, the tool, and arguments marked `x-mcp-header`, for gateways to route by. */
export function callHeaders({ request, definition }: ToolCall, routed: boolean): string[] {
  const headers = routed ? ['mcp-method', 'tools/call', 'mcp-name', headerValue(request.tool)] : [];
  for (const key in request.meta) headers.push(key, request.meta[key]!);
  if (!routed || !definition) return headers;

  const mirrors = mirrorsOf(definition);
  const args = mirrors.length > 0 ? parseJson(request.argumentsJson) : undefined;
  for (const { path, header } of mirrors) {
    const value = path.reduce((node, key) => (isRecord(node) ? node[key] : undefined), args);
    if (typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean') {
      headers.push(`mcp-param-${header}`, headerValue(String(value)));
    }
  }
  return headers;
}

function headerValue(text: string): string {
  const plain = PLAIN_HEADER_VALUE.test(text) && !LOOKS_ENCODED.test(text);
  return plain ? text : `=?base64?${Buffer.from(text).toString('base64')}?=`;
}

function mirrorsOf(tool: Tool): Mirror[] {
  let mirrors = mirrorsByTool.get(tool);
  if (!mirrors) mirrorsByTool.set(tool, (mirrors = findMirrors(tool.inputSchema, [])));
  return mirrors;
}

function findMirrors(schema: unknown, path: string[]): Mirror[] {
  if (!isRecord(schema)) return [];
  const header = schema['x-mcp-header'];
  if (path.length > 0 && typeof header === 'string' && HEADER_TOKEN.test(header)) return [{ path, header }];
  const properties = isRecord(schema.properties) ? Object.entries(schema.properties) : [];
  return properties.flatMap(([key, property]) => findMirrors(property, [...path, key]));
}
