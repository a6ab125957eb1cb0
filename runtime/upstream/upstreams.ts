import { lookup as systemLookup } from 'node:dns';
import type { LookupFunction } from 'node:net';
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from '../../base/log.ts';
import type { Pacer } from '../../base/pacer.ts';
import type { Caller } from '../../api/caller.ts';
import { forwardedIdentityOf, principalOf } from '../../api/principal.ts';
import type { Config, Credential, RemoteEndpoint, UpstreamConfig } from '../../api/snapshot.ts';
import type { SharedBudget } from '../../base/shared-budget.ts';
import type { Chores } from '../../base/chore.ts';
import { httpAnswerOf, type Fault, type Ran } from './transport/fault.ts';
import { atMost } from '../../base/at-most.ts';
import type { Environment } from '../network/proxy.ts';
import type { Store } from '../store/store.ts';
import type { Accounts, ConsoleLink } from './identity/accounts.ts';
import { Grants, GRANTS_HINT } from './identity/grants.ts';
import type { ExchangeRule } from './identity/token-exchange.ts';
import { PersonalUpstream, type PersonalContext } from './personal-upstream.ts';
import { statusOf, Supervisor, type Upstream } from './supervisor.ts';
import { PendingCall, type CallRequest, type Reply } from './pending-call.ts';

export type { Progress } from './sort-messages.ts';
export type { CallRequest, Ran, Reply, Upstream };

interface Options {
  log: Logger;
  /** What arrives before its caller is known is charged here, to the upstream. */
  budget: SharedBudget;
  chores: Chores;
  pacer: Pacer;
  allowLoopback: boolean;
  lookup?: LookupFunction;
  /** Has the proxy variables, and those that name trusted authorities. */
  env?: Environment;
  /** Its configuration, state, identity or tools changed, or it was removed. */
  onChange(name: string): void;
  /** The same, of what one user has of an upstream that acts as each. */
  onUserChange?(name: string, principal: string): void;
  /** Where callers' tokens may be exchanged. */
  exchangeRule?: ExchangeRule;
  /** Has the accounts that users connect. */
  store: Store;
  link: ConsoleLink;
}

type Dialled = Supervisor | PersonalUpstream;

/** Of an upstream that may not be dialled, there is only a status. */
type Entry = Dialled | { upstream: Upstream };

const NO_EXCHANGE: ExchangeRule = () =>
  Promise.reject(new Error('callers have no tokens here that could be exchanged'));

/** Every configured upstream. Nothing reaches one except through this class. */
export class Upstreams {
  readonly #options: Options;
  readonly #retiring = new Map<Dialled, Promise<unknown>>();
  readonly #recalling = new Set<Promise<void>>();
  #entries = new Map<string, Entry>();

  constructor(options: Options) {
    this.#options = options;
  }

  /** An upstream whose endpoint is unchanged keeps its connections. No change fails a call that is in flight. */
  apply({ snapshot, credentials }: Config): void {
    const before = this.#entries;
    const entries = new Map<string, Entry>();
    for (const config of snapshot.upstreams) {
      const credential = Object.hasOwn(credentials, config.name) ? credentials[config.name] : undefined;
      entries.set(config.name, this.#reconcile(config, credential, before.get(config.name)));
    }
    this.#entries = entries;
    for (const name of new Set([...before.keys(), ...entries.keys()])) {
      if (before.get(name) === entries.get(name)) continue;
      this.#retire(before.get(name));
      this.#options.onChange(name);
    }
  }

  get(name: string): Upstream | undefined {
    return this.#entries.get(name)?.upstream;
  }

  list(): Upstream[] {
    return [...this.#entries.values()].map((entry) => entry.upstream);
  }

  /** What one user has of an upstream that acts as each. */
  ofUser(name: string, principal: string): Upstream | undefined {
    return this.#personal(name)?.of(principal);
  }

  /** Undefined unless users connect accounts to it. */
  accountsOf(name: string): Accounts | undefined {
    return this.#personal(name)?.accounts;
  }

  /** The upstream as this caller has it. Their tools are listed first, if they have their own. */
  async asSeenBy(name: string, caller: Caller): Promise<Upstream | undefined> {
    await this.prepare(name, caller);
    const upstream = this.get(name);
    const forwardedIdentity = upstream && forwardedIdentityOf(upstream.config);
    return forwardedIdentity ? this.ofUser(name, principalOf(forwardedIdentity, caller)) : upstream;
  }

  /** Has a caller's own tools listed, if that is due. It gives a promise only if there is a wait, which is short. */
  prepare(name: string, caller: Caller): Promise<void> | undefined {
    return this.#personal(name)?.prepare(caller);
  }

  /** Resolves when every first attempt to connect has ended, or the limit has passed. */
  settled(limitMs: number): Promise<void> {
    const dialled = [...this.#entries.values()].filter(isDialled);
    return atMost(limitMs, Promise.all([...dialled.map(({ firstAttempt }) => firstAttempt), ...this.#recalling]));
  }

  /** Lists an upstream's tools again, as this caller has them. The rate is limited, and the wait is short. */
  async refresh(name: string, caller: Caller): Promise<void> {
    const entry = this.#entries.get(name);
    if (isDialled(entry)) await entry.refresh(caller);
  }

  /**
   * `reply` never rejects. After `cancel` it resolves at once, and says whether the tool may have run. `caller` is the very
   * object that the request was authenticated as, since its token is found by that.
   */
  call(request: CallRequest, caller: Caller): { reply: Promise<Reply>; cancel(): void } {
    const call = new PendingCall(request, caller);
    const entry = this.#entries.get(request.server);
    if (!isDialled(entry)) {
      call.fail('upstream_unavailable', entry?.upstream.status.last_error ?? 'the server has been removed', 'no');
      return call;
    }
    const limitMs = Math.min(request.timeoutMs, entry.upstream.config.timeoutMs ?? Infinity);
    if (limitMs < Infinity) call.start(limitMs);
    entry.send(call);
    return call;
  }

  async close(): Promise<void> {
    for (const entry of this.#entries.values()) this.#retire(entry);
    this.#entries = new Map();
    for (const entry of this.#retiring.keys()) entry.cut();
    await Promise.all(this.#retiring.values());
  }

  #reconcile(config: UpstreamConfig, credential: Credential | undefined, entry: Entry | undefined): Entry {
    const obstacle = obstacleTo(config, credential);
    if (obstacle) {
      const upstream = { config, tools: [], status: statusOf(config, 'unavailable', [], obstacle) };
      return isDeepStrictEqual(entry, { upstream }) ? entry! : { upstream };
    }
    const { perUserIfChallenged: perUser, endpoint } = config;
    const wasChallenged =
      entry instanceof PersonalUpstream && isDeepStrictEqual(entry.upstream.config.endpoint, endpoint);
    if (perUser && wasChallenged) config = { ...config, perUser };
    if (forwardedIdentityOf(config)) {
      const keepsUsers = entry instanceof PersonalUpstream && entry.canKeepUsers(config, credential);
      if (!keepsUsers) return new PersonalUpstream(config, credential, this.#contextFor(config));
      entry.update(config, credential);
      return entry;
    }
    const same = entry instanceof Supervisor && isDeepStrictEqual(entry.upstream.config.endpoint, config.endpoint);
    if (same && isDeepStrictEqual(dialling(entry.upstream.config), dialling(config))) {
      entry.update(config, credential);
      return entry;
    }
    const context = this.#contextFor(config);
    if (perUser) context.divert = (fault, call) => this.#onChallenge(config.name, fault, call);
    const supervisor = new Supervisor(config, credential, context, same ? entry : undefined);
    if (perUser && this.#options.store.hasHint(GRANTS_HINT)) this.#recallChallenge(supervisor);
    return supervisor;
  }

  /** A server that also answers without a token would not ask again after a restart, and would take its user for a stranger. */
  #recallChallenge(supervisor: Supervisor): void {
    const { name, endpoint } = supervisor.upstream.config;
    const grants = new Grants(this.#options.store, {
      server: name,
      origin: new URL((endpoint as RemoteEndpoint).url).origin,
    });
    // The store logs its own outage.
    const recalling = Promise.allSettled([grants.exist()]).then(([found]) => {
      this.#recalling.delete(recalling);
      if (found.status === 'fulfilled' && found.value) this.#makePersonal(supervisor);
    });
    this.#recalling.add(recalling);
  }

  /** A server from a flag or an editor's file has no resource that could say `perUser`, so its own 401 says it. */
  async #onChallenge(name: string, fault: Fault, call: PendingCall | undefined): Promise<boolean> {
    if (httpAnswerOf(fault)?.status !== 401) return false;
    const entry = this.#entries.get(name);
    if (entry instanceof Supervisor && (await entry.offersOAuth())) this.#makePersonal(entry);
    const personal = this.#personal(name);
    if (call) personal?.send(call);
    return personal !== undefined;
  }

  #makePersonal(supervisor: Supervisor): void {
    const { config } = supervisor.upstream;
    if (this.#entries.get(config.name) !== supervisor) return;
    const personal = { ...config, perUser: config.perUserIfChallenged };
    this.#entries.set(config.name, new PersonalUpstream(personal, supervisor.credential, this.#contextFor(config)));
    this.#retire(supervisor);
    this.#options.onChange(config.name);
  }

  #contextFor({ name }: UpstreamConfig): PersonalContext {
    const { log, budget, chores, pacer, allowLoopback, lookup = systemLookup, env = {} } = this.#options;
    return {
      log: log.child({ upstream: name }),
      budget,
      chores,
      pacer,
      allowLoopback,
      lookup,
      env,
      exchangeRule: this.#options.exchangeRule ?? NO_EXCHANGE,
      store: this.#options.store,
      link: this.#options.link,
      onChange: () => this.#options.onChange(name),
      onUserChange: (principal) => this.#options.onUserChange?.(name, principal),
    };
  }

  #personal(name: string): PersonalUpstream | undefined {
    const entry = this.#entries.get(name);
    return entry instanceof PersonalUpstream ? entry : undefined;
  }

  #retire(entry: Entry | undefined): void {
    if (!isDialled(entry)) return;
    const retired = entry.retire().then(() => this.#retiring.delete(entry));
    this.#retiring.set(entry, retired);
  }
}

function dialling({ caBundle, perUserIfChallenged }: UpstreamConfig): unknown {
  return [caBundle, perUserIfChallenged];
}

function isDialled(entry: Entry | undefined): entry is Dialled {
  return entry !== undefined && 'firstAttempt' in entry;
}

function obstacleTo(
  { unavailable, needsCredential, tokenExchange, endpoint }: UpstreamConfig,
  credential?: Credential,
): string | undefined {
  if (unavailable) return unavailable;
  if ((needsCredential && !credential) || (tokenExchange && !credential?.exchange))
    return 'its credential has not been loaded';
  if (endpoint.transport === 'stdio' || /^https?:$/.test(URL.parse(endpoint.url)?.protocol ?? '')) return undefined;
  return 'its URL is not an http or https URL';
}
