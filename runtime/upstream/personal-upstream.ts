import { isDeepStrictEqual } from 'node:util';
import type { Tool } from '@modelcontextprotocol/client';
import type { Caller } from '../../api/caller.ts';
import type { UpstreamStatus } from '../../api/pod-status.ts';
import { forwardedIdentityOf, principalOf, type ForwardedIdentity } from '../../api/principal.ts';
import type { Credential, RemoteEndpoint, UpstreamConfig } from '../../api/snapshot.ts';
import { Repeater } from '../../base/repeater.ts';
import type { Store } from '../store/store.ts';
import { Accounts, type ConsoleLink } from './identity/accounts.ts';
import { TokenExchange, type ExchangeRule } from './identity/token-exchange.ts';
import type { UserTokens } from './identity/user-tokens.ts';
import type { PendingCall } from './pending-call.ts';
import { Redactor } from './secrets/redactor.ts';
import { secretSourcesOf } from './secrets/secrets.ts';
import { SessionsUsed } from './sessions-used.ts';
import { statusOf, type Supervisor, type SupervisorContext, type Upstream } from './supervisor.ts';
import { SharedLists } from './tool-list.ts';
import { Remote } from './transport/remote.ts';
import { UserTable } from './user-table.ts';
import { User, type SharedByUsers } from './user.ts';

export interface PersonalContext extends SupervisorContext {
  exchangeRule: ExchangeRule;
  store: Store;
  link: ConsoleLink;
  /** The state or the tools of one user changed, or that user was dropped. */
  onUserChange(principal: string): void;
}

const UPKEEP_MS = { usual: 60_000, obstructed: 5000 };

/** A user who is connected, and was active this lately, shows that the upstream is up. */
const WITNESS_MS = 60_000;

/** An upstream to which each caller is a user of their own. It sends nothing until one of them comes. */
export class PersonalUpstream {
  /** It has no tools, since those are each user's. */
  upstream!: Upstream;
  readonly firstAttempt: Promise<void>;
  readonly #context: PersonalContext;
  readonly #forwardedIdentity: ForwardedIdentity;
  readonly #shared: SharedByUsers;
  readonly #users = new UserTable((principal) => this.#context.onUserChange(principal));
  /** The lists that room has been made for. */
  readonly #counted = new WeakSet<Tool[]>();
  readonly #retiring = new Map<Supervisor, Promise<unknown>>();
  readonly #upkeep = new Repeater(() => this.#keepUp());
  #credential: Credential | undefined;
  #obstacle: string | undefined;
  #retired = false;

  constructor(config: UpstreamConfig, credential: Credential | undefined, context: PersonalContext) {
    const redactor = new Redactor();
    const remote = new Remote((config.endpoint as RemoteEndpoint).url, context, redactor);
    this.#context = context;
    this.#forwardedIdentity = forwardedIdentityOf(config)!;
    this.#shared = {
      config,
      context,
      remote,
      redactor,
      lists: new SharedLists(),
      sessionsUsed: new SessionsUsed(),
      retire: (supervisor) => this.#letGo(supervisor),
    };
    this.#shared.tokens = this.#tokensFor(config, credential);
    this.#use(config, credential);
    this.firstAttempt = this.#upkeep.within(0);
  }

  /** Set if users connect accounts to it. */
  get accounts(): Accounts | undefined {
    const { tokens } = this.#shared;
    return tokens instanceof Accounts ? tokens : undefined;
  }

  /** Whether users would be the same to the upstream after this change, so that their tokens and sessions can stay. */
  canKeepUsers(config: UpstreamConfig, credential: Credential | undefined): boolean {
    return isDeepStrictEqual(identityOf(config, credential), identityOf(this.#shared.config, this.#credential));
  }

  update(config: UpstreamConfig, credential: Credential | undefined): void {
    if (isDeepStrictEqual([config, credential], [this.#shared.config, this.#credential])) return;
    this.#use(config, credential);
    this.#context.onChange();
    for (const user of this.#users.values()) user.update();
    void this.#upkeep.within(0);
  }

  of(principal: string): Upstream | undefined {
    return this.#users.get(principal)?.upstream;
  }

  prepare(caller: Caller): Promise<void> | undefined {
    return this.#userFor(caller)?.prepare();
  }

  async refresh(caller: Caller): Promise<void> {
    await this.#userFor(caller)?.refresh();
  }

  send(call: PendingCall): void {
    const user = this.#userFor(call.caller);
    if (user) user.send(call);
    else call.fail('busy', 'it has as many users as it can, and all are calling it', 'no');
  }

  /** Resolves once the calls in flight have ended and all is closed. */
  async retire(): Promise<void> {
    this.#retired = true;
    this.#upkeep.stop();
    this.#users.dropWhere(() => true);
    await Promise.all(this.#retiring.values());
    await Promise.all([this.#shared.tokens?.close(), this.#shared.remote.close()]);
  }

  /** Fails the calls that retiring waits for. */
  cut(): void {
    this.#shared.tokens?.cut?.();
    for (const supervisor of this.#retiring.keys()) supervisor.cut();
  }

  #tokensFor(config: UpstreamConfig, credential: Credential | undefined): UserTokens | undefined {
    const { remote, redactor } = this.#shared;
    const context = { ...this.#context, upstream: remote.origin.url, redactor };
    if (config.tokenExchange)
      return new TokenExchange(credential!.exchange!, { ...context, rule: context.exchangeRule });
    if (!config.perUser) return undefined;
    const onAccountChange = (subject: string): void => this.#users.dropWhere((user) => user.subject === subject);
    const isLocal = config.perUserIfChallenged !== undefined;
    return new Accounts({ ...context, name: config.name, settings: config.perUser, isLocal, remote, onAccountChange });
  }

  #use(config: UpstreamConfig, credential: Credential | undefined): void {
    const { remote, redactor, tokens } = this.#shared;
    this.#shared.config = config;
    this.#credential = credential;
    redactor.know(
      'configuration',
      secretSourcesOf(config, credential).flatMap(({ secrets }) => secrets),
    );
    remote.configure(config, credential);
    tokens?.update(credential);
    const status = (): UpstreamStatus => this.#status();
    this.upstream = {
      config,
      tools: [],
      get status() {
        return status();
      },
    };
  }

  /** No request is made for its own sake, since there is no user to make it as. What users meet is all that is known. */
  #status(): UpstreamStatus {
    const subjects = new Set<string>();
    let toolCount = 0;
    let failure: string | undefined;
    let hasWitness = false;
    for (const { upstream, subject, usedAt, isTurnedAway } of this.#users.values()) {
      if (!upstream || upstream.refusal) continue;
      const { state, last_error, tool_count } = upstream.status;
      if (state === 'unavailable' && !isTurnedAway) failure = last_error;
      if (state !== 'connected') continue;
      subjects.add(subject);
      toolCount = Math.max(toolCount, tool_count);
      hasWitness ||= Date.now() - usedAt < WITNESS_MS;
    }
    const error = this.#obstacle ?? (hasWitness ? undefined : failure);
    const status = statusOf(this.#shared.config, error ? 'unavailable' : 'connected', [], error);
    return { ...status, tool_count: toolCount, users: subjects.size };
  }

  #userFor(caller: Caller): User | undefined {
    const principal = principalOf(this.#forwardedIdentity, caller);
    const known = this.#users.get(principal);
    if (known || this.#retired) return known;
    const user: User = new User(caller, this.#shared, () => this.#onUserChange(principal, user));
    return this.#users.add(principal, user) ? user : undefined;
  }

  #onUserChange(principal: string, user: User): void {
    if (this.#users.get(principal) !== user) return;
    this.#context.onUserChange(principal);
    const tools = user.upstream?.tools;
    if (!tools?.length || this.#counted.has(tools)) return;
    this.#counted.add(tools);
    this.#users.makeRoomFor(tools);
  }

  async #keepUp(): Promise<number> {
    const obstacle = await this.#shared.tokens?.obstacle();
    if (this.#retired) return Infinity;
    if (obstacle !== this.#obstacle && obstacle) this.#context.log.warn({ error: obstacle }, 'upstream unavailable');
    this.#obstacle = obstacle;
    this.#users.dropIdle();
    return obstacle ? UPKEEP_MS.obstructed : UPKEEP_MS.usual;
  }

  #letGo(supervisor: Supervisor): void {
    this.#retiring.set(
      supervisor,
      supervisor.retire().then(() => this.#retiring.delete(supervisor)),
    );
  }
}

/** All that decides who a user is to the upstream. A client's secret can be rotated without changing that. */
function identityOf(config: UpstreamConfig, credential: Credential | undefined): unknown {
  const { endpoint, caBundle, fromCaller, tokenExchange, perUser } = config;
  return [endpoint, caBundle, fromCaller, tokenExchange, perUser, { ...credential?.exchange, clientSecret: undefined }];
}
