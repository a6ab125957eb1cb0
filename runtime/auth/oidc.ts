import { getJson } from './get-json.ts';
import type { TokenKind } from './issuer.ts';

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** Whoever can alter these replies can mint callers, so they need TLS unless they never leave the host. */
function secureUrl(text: unknown, what: string): URL {
  const url = typeof text === 'string' ? URL.parse(text) : null;
  if (url?.protocol === 'https:' || (url?.protocol === 'http:' && LOOPBACK.test(url.hostname))) return url;
  throw new Error(`${what} must be an https URL, but is ${JSON.stringify(text)}`);
}

function withoutFinalSlash(url: string): string {
  return url.replace(/\/$/, '');
}

/** Groups that start with `system:` are the cluster's to give, so an identity provider cannot. */
function groupsOf(claim: unknown): string[] {
  return [claim].flat().filter((group): group is string => typeof group === 'string' && !group.startsWith('system:'));
}

export function oidcTokens(issuer: string, audience: string): TokenKind {
  const base = withoutFinalSlash(issuer);
  secureUrl(issuer, '--oidc-issuer');
  const mayIssue = (name: string): boolean => withoutFinalSlash(name) === base;

  return {
    title: 'the OIDC issuer',
    audience,
    mayIssue,
    async discover(signal) {
      const { issuer: name, jwks_uri } = await getJson(new URL(`${base}/.well-known/openid-configuration`), { signal });
      if (typeof name !== 'string' || !mayIssue(name)) {
        throw new Error(`--oidc-issuer is ${issuer}, but the issuer there calls itself ${JSON.stringify(name)}`);
      }
      return { name, jwks: await getJson(secureUrl(jwks_uri, "The issuer's jwks_uri"), { signal }) };
    },
    callerOf: (claims) => ({ subject: `user:${claims.sub}`, groups: groupsOf(claims.groups), claims }),
  };
}
