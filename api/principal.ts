/** Who a caller is to an upstream that acts as each user. Every thread works this out alike. */
import { digest } from '../base/digest.ts';
import { claimAt, type Caller } from './caller.ts';
import type { UpstreamConfig } from './snapshot.ts';

/** What an upstream is told of a caller, and so what tells its users apart. */
export interface ForwardedIdentity {
  /** The `fromCaller` of each of its headers. */
  sources: string[];
  /** It gets a token that was made from the caller's own, and can do no more than that one. */
  byToken: boolean;
}

const CLAIMS = 'claims.';

/** On the main thread, a caller is one object for as long as its token lives. */
const principals = new WeakMap<ForwardedIdentity, WeakMap<Caller, string>>();

/** Undefined for an upstream to which all callers are one. */
export function forwardedIdentityOf({
  fromCaller,
  tokenExchange,
  perUser,
}: UpstreamConfig): ForwardedIdentity | undefined {
  if (!fromCaller && !tokenExchange && !perUser) return undefined;
  return { sources: Object.values(fromCaller ?? {}), byToken: tokenExchange === true };
}

/** Callers with the same principal look the same to the upstream. Only they share a token, a session or a list of tools. */
export function principalOf(forwarded: ForwardedIdentity, caller: Caller): string {
  const { sources, byToken } = forwarded;
  if (!byToken && sources.every((source) => source === 'subject')) return caller.subject;
  let known = principals.get(forwarded);
  if (!known) principals.set(forwarded, (known = new WeakMap()));
  let principal = known.get(caller);
  if (principal === undefined) {
    const told = [byToken && caller.claims, ...sources.map((source) => valueFrom(caller, source))];
    known.set(caller, (principal = `${digest(JSON.stringify(told))} ${caller.subject}`));
  }
  return principal;
}

export function valueFrom(caller: Caller, source: string): unknown {
  if (source.startsWith(CLAIMS)) return claimAt(caller.claims, source.slice(CLAIMS.length));
  return source === 'groups' ? caller.groups : caller.subject;
}
