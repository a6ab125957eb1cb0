/** Upstreams from `--mcp-server`. No message quotes more than a name, since URLs and arguments may hold secrets. */
import type { RenderedUpstream } from '../../../api/render-upstream.ts';
import type { BoundSecret, RemoteEndpoint, UpstreamConfig } from '../../../api/snapshot.ts';
import { basicAuthorizationOf } from '../../../base/basic-authorization.ts';
import { messageOf } from '../../../base/thrown.ts';
import { isSecretHeader } from '../../upstream/secrets/secrets.ts';

const FORMS = 'NAME=http:URL, NAME=sse:URL or NAME=stdio:COMMAND:ARG:ARG';
const NAME = /^[^\p{C}\s](?:[^\p{C}]{0,251}[^\p{C}\s])?$/u;
export const NAME_RULE = 'a name must be 1 to 253 printable characters, with no space at either end';

/** A colon ends a word, unless it is escaped or belongs to a URL's scheme, password or port. */
const WORD = /:((?:\\:|:\/\/(?:[^/:@]*:[^/:@]*@)?[^/:]*(?::\d+(?=$|[/:?]))?|[^:])*)/g;

export function parseServerFlag(flag: string): RenderedUpstream {
  const [, name, transport, rest = ''] = /^([^=:]+)=(?:(https?|sse|stdio):(.*))?/s.exec(flag) ?? [];
  if (!name || !transport) throw new Error(`--mcp-server${name ? ` ${name}` : ''}: expected ${FORMS}`);
  try {
    if (transport !== 'stdio') {
      const url = rest.startsWith('//') ? `${transport}:${rest}` : rest;
      return remoteServer(name, transport === 'sse' ? 'sse' : 'http', url, {});
    }
    const [command, ...args] = Array.from(`:${rest}`.matchAll(WORD), ([, word]) => word!.replaceAll('\\:', ':'));
    if (!command) throw new Error('the command is missing');
    return { config: localServer(name, { transport, command, args, env: {} }) };
  } catch (cause) {
    throw new Error(`--mcp-server ${name}: ${messageOf(cause)}`, { cause });
  }
}

export function isServerName(name: string): boolean {
  return NAME.test(name);
}

export function localServer(name: string, endpoint: UpstreamConfig['endpoint']): UpstreamConfig {
  if (!isServerName(name)) throw new Error(NAME_RULE);
  return {
    name,
    endpoint,
    headers: {},
    codeMode: { enabled: true, blockedTools: [] },
    needsCredential: false,
    open: false,
  };
}

/** Headers that look like secrets become the credential, and so do a user and password in the URL. */
export function remoteServer(
  name: string,
  transport: RemoteEndpoint['transport'],
  address: string,
  headers: Record<string, string>,
): RenderedUpstream {
  const url = URL.parse(address);
  if (!url || !/^https?:$/.test(url.protocol)) throw new Error('the URL must start with http:// or https://');

  const values = new Map(Object.entries(headers).map(([header, value]) => [header.toLowerCase(), value]));
  const authorization = basicAuthorizationOf(url);
  if (authorization) values.set('authorization', authorization);
  url.username = url.password = '';
  const plain = new Map<string, string>();
  const secret = new Map<string, BoundSecret>();
  for (const [header, value] of values) {
    if (isSecretHeader(header, value)) secret.set(header, { value, origins: [url.origin] });
    else plain.set(header, value);
  }
  const config = { ...localServer(name, { transport, url: url.href }), headers: Object.fromEntries(plain) };
  if (secret.size === 0) return { config: { ...config, perUserIfChallenged: { scopes: [] } } };
  return { config: { ...config, needsCredential: true }, credential: { headers: Object.fromEntries(secret) } };
}
