/** How a client finds out where to get a token: RFC 6750 and RFC 9728, as the MCP specification asks. */
import type { IncomingMessage } from 'node:http';
import { Router } from 'express';
import { NO_TOKEN, type Refusal } from './refusal.ts';

const WELL_KNOWN = '/.well-known/oauth-protected-resource';
const NOT_QUOTABLE = /[^ !#-[\]-~]/g;

/** Express shortens `url` under a mounted router, and keeps the whole in `originalUrl`. */
type Request = IncomingMessage & { originalUrl?: string };

export interface ProtectedResource {
  /** The value of `WWW-Authenticate`. */
  challenge(refusal: Refusal, request: Request): string;
  metadataRoutes: Router;
}

function pathOf(request: Request): string {
  return URL.parse(request.originalUrl ?? request.url ?? '', 'http://localhost')?.pathname ?? '';
}

function parameter(name: string, value: string): string {
  return `${name}="${value.replace(NOT_QUOTABLE, '')}"`;
}

function checkedBase(publicUrl: string): string {
  const url = URL.parse(publicUrl);
  if (!url || !/^https?:$/.test(url.protocol))
    throw new Error(`--public-url must be an http or https URL: ${publicUrl}`);
  return url.origin + url.pathname.replace(/\/$/, '');
}

export function protectedResource(publicUrl: string | undefined, issuer: string | undefined): ProtectedResource {
  const publicBase = publicUrl ? checkedBase(publicUrl) : undefined;
  const baseOf = (request: Request): string =>
    publicBase ?? URL.parse(`http://${request.headers.host ?? ''}`)?.origin ?? 'http://localhost';

  return {
    challenge(refusal, request) {
      const metadata = parameter('resource_metadata', baseOf(request) + WELL_KNOWN + pathOf(request));
      if (refusal === NO_TOKEN || refusal.status !== 401) return `Bearer ${metadata}`;
      return `Bearer error="invalid_token", ${parameter('error_description', refusal.refused)}, ${metadata}`;
    },
    metadataRoutes: Router().get(`${WELL_KNOWN}{/*endpoint}`, (request, response) => {
      response.set('access-control-allow-origin', '*').json({
        resource: baseOf(request) + pathOf(request).slice(WELL_KNOWN.length),
        resource_name: 'codemode',
        authorization_servers: issuer ? [issuer] : undefined,
        bearer_methods_supported: ['header'],
      });
    }),
  };
}
