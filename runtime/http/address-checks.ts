import { localhostAllowedHostnames, validateHostHeader, validateOriginHeader } from '@modelcontextprotocol/server';
import type { RequestHandler } from 'express';
import { hostnameOf, isLoopback } from './addresses.ts';
import { refuse } from './refuse.ts';

export interface AddressRules {
  /** The address listened on. */
  host: string;
  allowedHosts?: string[];
  allowedOrigins?: string[];
}

/**
 * Keeps web pages out. A page can reach a loopback port under its own name by rebinding DNS, so there the Host is
 * checked. Elsewhere any name may lead here, unless some are listed. A page always sends its Origin.
 */
export function addressChecks({ host, allowedHosts = [], allowedOrigins = [] }: AddressRules): RequestHandler {
  const local = isLoopback(host) ? [...localhostAllowedHostnames(), hostnameOf(host)] : [];
  const hosts = [...local, ...allowedHosts];
  let lastGoodHost: string | null = null;

  return ({ headers }, response, next) => {
    if (hosts.length > 0 && headers.host !== lastGoodHost) {
      const check = validateHostHeader(headers.host, hosts);
      if (!check.ok) return refuse(response, 403, `${check.message}. To allow it, use --allowed-hosts.`);
      lastGoodHost = headers.host!;
    }
    const { origin } = headers;
    if (origin === undefined || allowedOrigins.includes(origin)) return next();
    const check = validateOriginHeader(origin, local);
    if (check.ok) next();
    else refuse(response, 403, `${check.message}. To allow it, use --allowed-origins.`);
  };
}
