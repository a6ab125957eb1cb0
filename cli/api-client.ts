/** For the commands that use the API of a running server. */
import { Option, type Command } from 'commander';
import { readFile } from 'node:fs/promises';
import { messageOf } from '../base/thrown.ts';
import { inColumns } from '../base/columns.ts';
import { visible } from '../base/visible.ts';
import { httpUrl } from './flag-values.ts';

const TIMEOUT_MS = 60_000;
/** People paste the address of the MCP endpoint or of the console as well as the server's own. */
const ENDPOINT = /\/(console(\/.*)?|(api\/v1\/)?mcp)?$/;

export interface ApiFlags {
  url: string;
  tokenFile?: string;
}

export function addApiFlags(command: Command): Command {
  return command
    .addOption(
      new Option('--url <url>', 'use the server at this URL; for one without authentication, give its secret link')
        .argParser(httpUrl)
        .env('CODEMODE_URL')
        .default('http://127.0.0.1:3000'),
    )
    .option('--token-file <file>', 'send the bearer token in this file (default: the variable CODEMODE_TOKEN)');
}

export async function readToken(tokenFile: string | undefined): Promise<string | undefined> {
  const token = (tokenFile ? await readFile(tokenFile, 'utf8') : process.env.CODEMODE_TOKEN)?.trim();
  // The error of `fetch` for a bad header would print the token.
  if (token && !/^[!-~]+$/.test(token)) throw new Error('A token is one line of ASCII with no spaces.');
  return token || undefined;
}

/** The server's own message in the body of a refusal, if it has one. */
export function refusalIn(body: string, status: number, token?: string): string | undefined {
  try {
    const { error } = JSON.parse(body) as { error: string | { message: string } };
    const advice = status === 401 && !token ? ' Give it in CODEMODE_TOKEN or --token-file.' : '';
    return visible(typeof error === 'string' ? error : error.message) + advice;
  } catch {
    return undefined;
  }
}

/** `path` is under `/api/v1`. Gives the reply as JSON text, or throws with the server's own message. */
export async function callApi(flags: ApiFlags, method: string, path: string, body?: object): Promise<string> {
  const { createFetch } = await import('../runtime/network/dispatcher.ts');
  const given = new URL(flags.url);
  const url = `${given.origin}${given.pathname.replace(ENDPOINT, '')}/api/v1${path}`;
  const token = given.searchParams.get('secret') ?? (await readToken(flags.tokenFile));
  const headers = { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) };
  const init = { method, headers, body: body && JSON.stringify(body), signal: AbortSignal.timeout(TIMEOUT_MS) };
  const response = await createFetch({ env: process.env })(url, { ...init, redirect: 'manual' }).catch(
    (error: Error) => {
      throw new Error(
        `Cannot reach ${given.origin}: ${messageOf(error.cause ?? error)}. Give the server's address in --url.`,
      );
    },
  );
  const text = await response.text();
  const isJson = response.headers.get('content-type')?.startsWith('application/json');
  if (!isJson) throw new Error(`${url} answered HTTP ${response.status}, and not as codemode does.`);
  if (response.ok) return text;
  throw new Error(refusalIn(text, response.status, token) ?? `HTTP ${response.status}`);
}

/** All pages of a listing, such as `labels`. `cursor` names the parameter that takes each page's `next`. */
export async function listAll<Item>(
  flags: ApiFlags,
  name: string,
  filter: Record<string, string>,
  cursor: string,
): Promise<Item[]> {
  const all: Item[] = [];
  for (let next: string | undefined = ''; next !== undefined;) {
    const query = new URLSearchParams({ ...filter, [cursor]: next });
    const page = JSON.parse(await callApi(flags, 'GET', `/${name}?${query}`)) as Record<string, unknown>;
    all.push(...(page[name] as Item[]));
    next = page.next as string | undefined;
  }
  return all;
}

/** Prints rows in columns, with nothing in them that a terminal would obey. */
export function printTable(rows: string[][]): void {
  console.log(inColumns(rows).join('\n'));
}
