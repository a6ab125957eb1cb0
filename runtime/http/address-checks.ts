import { localhostAllowedHostnames, validateHostHeader, validateOriginHeader } from '@modelcontextprotocol/server';
import cors from 'cors';
import type { RequestHandler } from 'express';
import { shown } from '../auth/refusal.ts';
import { hostnameOf, isLoopback } from '../../base/addresses.ts';
import { isConsolePage } from './console.ts';
import type { refuse } from './refuse.ts';

export interface AddressRules {
  /** The address listened on. */
  host: string;
  allowedHosts?: string[];
  allowedOrigins?: string[];
}

/**
 * For an origin that is already known to be allowed. It answers a preflight, which has no token, and allows the headers
 * that it asks for, since tools name their own (`Mcp-Param-*`). Cookies stay off: callers send a bearer token.
 */
const shareWithOrigin = cors({
  origin: true,
  methods: ['GET', 'POST', 'DELETE'],
  exposedHeaders: ['mcp-session-id', 'mcp-protocol-version', 'www-authenticate', 'retry-after'],
  maxAge: 600,
});

function notAllowed(header: string, seen: string | undefined, allowed: string[], flag: string): string {
  const expected = allowed.length > 0 ? `must be ${allowed.join(' or ')}` : 'none is allowed';
  return `The ${header} header is ${shown(seen)}, and ${expected}. To allow it, use ${flag}.`;
}

/**
 * Keeps web pages out, but for those of the allowed origins. A page can reach a loopback port under its own name by
 * rebinding DNS, so there the Host is checked. Elsewhere any name may lead here, unless some are listed. A page always
 * sends its Origin.
 */
export function addressChecks(
  { host, allowedHosts = [], allowedOrigins = [] }: AddressRules,
  turnAway: typeof refuse,
): RequestHandler {
  const local = isLoopback(host) ? [...localhostAllowedHostnames(), hostnameOf(host)] : [];
  const hosts = [...new Set([...local, ...allowedHosts])];
  let lastGoodHost: string | null = null;

  return (request, response, next) => {
    const { headers } = request;
    if (hosts.length > 0 && headers.host !== lastGoodHost) {
      if (!validateHostHeader(headers.host, hosts).ok) {
        return turnAway(response, 403, notAllowed('Host', headers.host, hosts, '--allowed-hosts'));
      }
      lastGoodHost = headers.host!;
    }
    const { origin } = headers;
    // The console takes forms from its own pages alone, and checks that itself.
    if (origin === undefined || isConsolePage(request.url)) return next();
    if (allowedOrigins.includes(origin)) return shareWithOrigin(request, response, next);
    // A local program may send a local Origin. A local page sends a preflight first, and has to be listed like any other.
    if (request.method !== 'OPTIONS' && validateOriginHeader(origin, local).ok) return next();
    turnAway(response, 403, notAllowed('Origin', origin, allowedOrigins, '--allowed-origins'));
  };
}
