import { readFileSync } from 'node:fs';
import { execute, post } from '../../support/serve.ts';

const SERVICE = 'http://codemode:3000';

/** The script's report, from the Service unless told otherwise, as this pod's ServiceAccount. */
export function run(code, { url = SERVICE, ...options }: any = {}) {
  const token = readFileSync('/driver/token', 'utf8');
  return execute(url, code, { token, signal: AbortSignal.timeout(40_000), ...options });
}

/** The HTTP status of a request with that token, or with none. */
export async function status({ url = SERVICE, token }: any = {}) {
  const response = await post(`${url}/api/v1/mcp`, 'tools/list', {}, { token, signal: AbortSignal.timeout(10_000) });
  await response.arrayBuffer();
  return response.status;
}
