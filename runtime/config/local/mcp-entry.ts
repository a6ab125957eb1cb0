/** How one entry of an editor's file says to reach its server. */
import { existsSync, readFileSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import { parseEnv } from 'node:util';
import { z } from 'zod';
import { check, describeProblems } from '../../../api/problem.ts';
import type { RenderedUpstream } from '../../../api/render-upstream.ts';
import { headerName, headerValue } from '../../../api/upstream-spec.ts';
import type { CommandEndpoint } from '../../../api/snapshot.ts';
import { isRecord } from '../../../base/json.ts';
import type { Environment } from '../../network/proxy.ts';
import { resolvePath, withHome, type Editor } from './editor.ts';
import { textOf } from './files.ts';
import { oauthSettings, withOAuth } from './mcp-oauth.ts';
import { localServer, remoteServer } from './servers.ts';

const text = z.union([z.string(), z.number(), z.boolean()], 'must be a string').transform(String);
const variables = z.record(z.string(), text.nullable()).nullish();
const transport = z
  .string()
  .transform((name) => name.toLowerCase().replace(/^streamable[-_]?(http)?$/, 'http'))
  .pipe(z.enum(['stdio', 'local', 'http', 'sse', 'remote'], 'must be stdio, http or sse'));

const entrySchema = z.object({
  type: transport.nullish(),
  transport: transport.nullish(),
  transportType: transport.nullish(),
  description: z.string().nullish(),
  command: z.union([z.string(), z.array(text)], 'must be a string, or a list of strings').nullish(),
  args: z.array(text).nullish(),
  env: variables,
  environment: variables,
  envFile: z.string().nullish(),
  cwd: z.string().nullish(),
  url: z.string().nullish(),
  serverUrl: z.string().nullish(),
  httpUrl: z.string().nullish(),
  headers: z.record(headerName, text.pipe(headerValue)).nullish(),
  headersHelper: z
    .never('codemode does not run it; write the headers under "headers", with ${NAME} for a secret')
    .nullish(),
  oauth: oauthSettings,
  auth: oauthSettings.catch(undefined),
  parallelWrites: z.boolean().nullish(),
});

type Entry = z.output<typeof entrySchema>;

/** These change only what the editor shows, how long it waits, or when it asks before a call. */
const EDITORS_OWN =
  /^(name|id|title|icon|version|source|settings|gallery|dev|watchPaths|alwaysLoad|trust|autoApprove|alwaysAllow|autoApprov\w+Tools|\w*[tT]imeout\w*|[$_]?comment|\/\/.*|\$schema)$/;
/** It names a sign-in that only the editor has, such as Google's application credentials. */
const PROVIDER_KEY = 'authProviderType';

/** Whether a key is known to restrict nothing. */
export function isKnownKey(key: string): boolean {
  return Object.hasOwn(entrySchema.shape, key) || EDITORS_OWN.test(key) || key === PROVIDER_KEY;
}

/** Throws, with the cause, if the entry leads nowhere. */
export function connectionOf(name: string, written: Record<string, unknown>, editor: Editor): RenderedUpstream {
  const checked = check(entrySchema, flattened(written));
  if ('problems' in checked) throw new Error(describeProblems(checked.problems));
  const entry = checked.value;

  const url = entry.httpUrl || entry.url || entry.serverUrl || '';
  const type = entry.type ?? entry.transport ?? entry.transportType ?? (entry.command || !url ? 'stdio' : 'remote');
  const onlyHttp = entry.httpUrl || (type === 'http' && !editor.fallsBackToSse);
  const transport = type === 'sse' ? type : onlyHttp ? 'http' : 'auto';
  const server =
    type === 'stdio' || type === 'local'
      ? { config: localServer(name, commandOf(entry, editor)) }
      : withOAuth(remoteServer(name, transport, url, entry.headers ?? {}), entry.oauth ?? entry.auth);
  const options = { description: entry.description ?? undefined, parallelWrites: entry.parallelWrites ?? undefined };
  return { ...server, config: { ...server.config, ...options } };
}

/** Zed nests the command as `{path, args, env}`, and Cline the whole connection under `transport`. */
function flattened(entry: Record<string, unknown>): Record<string, unknown> {
  const { command, transport } = entry;
  if (isRecord(command)) return { ...entry, ...command, command: command.path };
  return isRecord(transport) ? { ...entry, ...transport, transport: undefined } : entry;
}

function commandOf(entry: Entry, { workspace, defaultCwd }: Editor): CommandEndpoint {
  const cwd = entry.cwd ? resolvePath(workspace, entry.cwd) : defaultCwd;
  const [command, ...args] = [...wordsOf(entry, cwd), ...(entry.args ?? [])];
  if (!command || !entry.command?.length)
    throw new Error('it needs a command, or a url with the transport http or sse');

  const fromFile = entry.envFile ? variablesIn(resolvePath(workspace, entry.envFile)) : {};
  const env = Object.entries({ ...fromFile, ...entry.environment, ...entry.env }).filter(
    (pair): pair is [string, string] => typeof pair[1] === 'string',
  );
  return { transport: 'stdio', command: withHome(command), args, env: Object.fromEntries(env), cwd };
}

/** opencode has the command and its arguments in one list, and Cursor takes them as one line. */
function wordsOf({ command, args }: Entry, cwd = '.'): string[] {
  if (typeof command !== 'string') return command ?? [];
  if (args?.length || existsSync(resolvePath(cwd, command))) return [command];
  return Array.from(command.matchAll(/(?:"[^"]*"|'[^']*'|\S)+/g), ([word]) => word.replace(/(["'])(.*?)\1/g, '$2'));
}

function variablesIn(file: string): object {
  try {
    return parseEnv(textOf(readFileSync(file)));
  } catch (cause) {
    throw new Error(`envFile: cannot read ${file}`, { cause });
  }
}

/** Why it is unlikely to start. It is tried all the same, since the cause may be gone by then. */
export function obstacleTo(
  { config: { endpoint }, credential }: RenderedUpstream,
  entry: Record<string, unknown>,
  env: Environment,
): string | undefined {
  if (endpoint.transport !== 'stdio') {
    const isEditors = entry[PROVIDER_KEY] && entry[PROVIDER_KEY] !== 'dynamic_discovery' && !credential;
    return isEditors
      ? `${PROVIDER_KEY}: codemode cannot use the editor's sign-in; put a token in "headers"`
      : undefined;
  }
  const { command, cwd = '.' } = endpoint;
  if (!existsSync(cwd)) return `its folder ${cwd} does not exist`;
  const folders = /[/\\]/.test(command) ? [''] : (endpoint.env.PATH ?? env.PATH ?? '').split(delimiter);
  const names = [command, ...(env.PATHEXT?.split(delimiter) ?? []).map((extension) => command + extension)];
  const found = folders.some((folder) => names.some((file) => existsSync(resolve(cwd, folder, file))));
  return found ? undefined : `its command ${command} is not found`;
}
