import { BlockList, isIP } from 'node:net';
import { basicAuthorizationOf } from '../../base/basic-authorization.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

/** A forward proxy. Its credentials are kept apart from `origin`, which is safe to show. */
export interface Proxy {
  origin: string;
  authorization: string | undefined;
}

/** A proxy would look for these on its own machine, or outside the cluster. So it would for a name with no dot. */
const NEVER_PROXIED = ['localhost', '127.0.0.0/8', '::1', '0.0.0.0', '::', 'svc', 'cluster.local'];

/** The proxy that `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` choose for a URL. Throws if it is not a usable one. */
export function proxyFor(url: URL, env: Environment): Proxy | undefined {
  const variable = url.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const setting = read(env, variable);
  if (!setting) return undefined;
  const host = hostOf(url);
  if (!isIP(host) && !host.includes('.')) return undefined;
  const port = Number(url.port || (url.protocol === 'https:' ? 443 : 80));
  const exceptions = [...NEVER_PROXIED, ...read(env, 'NO_PROXY').split(/[\s,;]+/)];
  return exceptions.some((entry) => covers(entry, host, port)) ? undefined : parseProxy(variable, setting);
}

/** The name or address, without the brackets of IPv6 or the dot that ends an absolute name. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$|\.$/g, '');
}

/** Lower case wins, as it does in curl. */
function read(env: Environment, name: string): string {
  return env[name.toLowerCase()]?.trim() || env[name]?.trim() || '';
}

/** The message does not quote the setting, which may hold a password. */
function parseProxy(variable: string, setting: string): Proxy {
  const url = URL.parse(setting.includes('://') ? setting : `http://${setting}`);
  // A bare `/`, `?` or `#` in a password ends the host early, and would have a part of the credential shown as one.
  if (!url || !/^https?:$/.test(url.protocol) || (url.pathname + url.search + url.hash).includes('@')) {
    throw new Error(`${variable} must be an http or https URL, with any password in it percent-encoded`);
  }
  return { origin: url.origin, authorization: basicAuthorizationOf(url) };
}

/** Whether one entry of `NO_PROXY` covers a host. A name covers those below it too. No name is resolved. */
function covers(entry: string, host: string, port: number): boolean {
  const withPort = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry);
  if (withPort && Number(withPort[2]) !== port) return false;
  const pattern = (withPort?.[1] ?? entry).replace(/[[\]]/g, '').toLowerCase();
  if (pattern === '*') return true;
  if (isIP(host)) return inSubnet(host, pattern);
  const domain = pattern.replace(/^\*?\.|\.$/g, '');
  return host === domain || host.endsWith(`.${domain}`);
}

function inSubnet(address: string, subnet: string): boolean {
  const [, network = '', prefix] = /^([^/]*)(?:\/(\d+))?$/.exec(subnet) ?? [];
  const bits = isIP(network) === 6 ? 128 : 32;
  if (!isIP(network) || Number(prefix) > bits) return false;
  const list = new BlockList();
  list.addSubnet(network, Number(prefix ?? bits), familyOf(network));
  return list.check(address, familyOf(address));
}

function familyOf(address: string): 'ipv4' | 'ipv6' {
  return isIP(address) === 6 ? 'ipv6' : 'ipv4';
}
