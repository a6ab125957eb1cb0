import { isDeepStrictEqual } from 'node:util';
import type { Caller } from '../../api/caller.ts';
import type { UpstreamConfig } from '../../api/snapshot.ts';
import { atMost } from '../../base/at-most.ts';
import { unavailableServer } from '../catalog/catalog.ts';
import { callerHeaders } from './identity/caller-headers.ts';
import { UserRoute } from './identity/user-route.ts';
import { NoCredential, type UserSupply, type UserTokens } from './identity/user-tokens.ts';
import type { PendingCall } from './pending-call.ts';
import { Redactor } from './secrets/redactor.ts';
import type { SessionsUsed } from './sessions-used.ts';
import { statusOf, Supervisor, type SupervisorContext, type Upstream } from './supervisor.ts';
import type { SharedLists } from './tool-list.ts';
import { httpAnswerOf, type Fault } from './transport/fault.ts';
import type { Remote } from './transport/remote.ts';
import { TokenSource, type HeldToken } from './transport/token-source.ts';

/** What all users of one upstream have in common. */
export interface SharedByUsers {
  config: UpstreamConfig;
  context: SupervisorContext;
  remote: Remote;
  redactor: Redactor;
  lists: SharedLists;
  sessionsUsed: SessionsUsed;
  tokens?: UserTokens;
  /** Lets its calls in flight end. */
  retire(supervisor: Supervisor): void;
}

/** The longest that a request waits for a user's token and first list of tools. */
const PATIENCE_MS = 5000;

/** A user's tools are listed again when they are next wanted, if the last try was longer ago than this. */
const STALE_MS = { connected: 5 * 60_000, down: 1000 };

/** One principal's use of an upstream. Only while there is a credential for them is anything held open or listed. */
export class User {
  readonly subject: string;
  usedAt = Date.now();
  /** The upstream has answered this user's last attempt with a 401 or 403. */
  isTurnedAway = false;
  readonly #shared: SharedByUsers;
  readonly #onChange: () => void;
  readonly #redactor: Redactor;
  readonly #supply: UserSupply | undefined;
  readonly #tokens: TokenSource | undefined;
  readonly #route: UserRoute;
  #supervisor: Supervisor | undefined;
  #refusal: NoCredential | undefined;
  #preparing: Promise<void> | undefined;
  #listedAt = 0;
  #calls = 0;
  #retired = false;

  constructor(caller: Caller, shared: SharedByUsers, onChange: () => void) {
    this.subject = caller.subject;
    this.#shared = shared;
    this.#onChange = onChange;
    this.#redactor = new Redactor(shared.redactor);
    const supply = (this.#supply = shared.tokens?.supplyFor(caller, this.#redactor));
    this.#tokens =
      supply &&
      new TokenSource({
        fetch: (refused) => this.#fetch(refused),
        needsNoRest: (fault) => !!supply.needsNoRest?.(fault),
      });
    this.#route = new UserRoute(shared.remote, callerHeaders(shared.config.fromCaller ?? {}, caller), this.#tokens);
  }

  /** The upstream as this user has it. Undefined until it is known whether they have a credential. */
  get upstream(): Upstream | undefined {
    if (!this.#refusal) return this.#supervisor?.upstream;
    const { config } = this.#shared;
    const { message, code, url } = this.#refusal;
    const cause = url ? message : this.#redactor.quote(message);
    return { config, tools: [], status: statusOf(config, 'unavailable', [], cause), refusal: { code, url } };
  }

  get isIdle(): boolean {
    return this.#calls === 0 && !this.#preparing && (this.#supervisor?.isIdle ?? true);
  }

  /** Whether a request for this user's tools would have nothing to wait for. */
  get #isReady(): boolean {
    return this.#supervisor !== undefined && !this.#preparing && (this.#tokens?.isAtHand ?? true);
  }

  /** Finds the user's credential, and lists their tools if that is due. It gives a promise only if there is a wait. */
  prepare(): Promise<void> | undefined {
    this.usedAt = Date.now();
    const isDown = this.#supervisor?.upstream.status.state === 'unavailable';
    if (this.usedAt - this.#listedAt > (isDown ? STALE_MS.down : STALE_MS.connected)) void this.#relist();
    if (this.#isReady) return undefined;
    return (this.#preparing ??= atMost(PATIENCE_MS, this.#connect()).finally(() => (this.#preparing = undefined)));
  }

  /** A user who is only now being connected is listed anyway. */
  async refresh(): Promise<void> {
    const wasListed = this.#supervisor !== undefined && this.#supervisor.upstream.status.state !== 'connecting';
    await Promise.all([wasListed && this.#relist(), this.prepare()]);
  }

  send(call: PendingCall): void {
    this.usedAt = Date.now();
    if (this.#supervisor) this.#supervisor.send(call);
    else void this.#sendWhenConnected(call);
  }

  /** The upstream's configuration has changed, in a way that leaves the user the same. */
  update(): void {
    if (this.#supervisor) this.#supervisor.update(this.#shared.config, undefined);
    else this.#onChange();
  }

  retire(): void {
    this.#retired = true;
    this.#hangUp();
  }

  async #sendWhenConnected(call: PendingCall): Promise<void> {
    this.#calls++;
    await this.#findCredential();
    this.#calls--;
    if (this.#supervisor) this.#supervisor.send(call);
    else if (this.#refusal) this.#failForWantOfCredential(call);
    else call.fail('upstream_unavailable', 'it has been removed or changed', 'no');
  }

  async #connect(): Promise<void> {
    await this.#findCredential();
    await this.#supervisor?.firstAttempt;
  }

  /** Any other fault is the upstream's or its issuer's. The supervisor meets it too, reports it and tries again. */
  async #findCredential(): Promise<void> {
    const fault = await Promise.resolve(this.#route.sign()).then(
      () => undefined,
      (error: unknown) => error,
    );
    if (fault instanceof NoCredential) this.#refuse(fault);
    else if (!this.#supervisor) this.#supervise();
  }

  #supervise(): void {
    if (this.#retired) return;
    const { config, context, lists, sessionsUsed } = this.#shared;
    this.#refusal = undefined;
    this.#listedAt = Date.now();
    // What goes well for each of a thousand users is not worth a line.
    const level = context.log.level === 'info' ? 'warn' : context.log.level;
    this.#supervisor = new Supervisor(config, undefined, {
      ...context,
      log: context.log.child({ caller: this.subject }, { level }),
      user: { subject: this.subject, route: this.#route, redactor: this.#redactor, lists, sessionsUsed },
      onChange: this.#onChange,
      divert: (fault, call) => this.#divert(fault, call),
    });
    this.#onChange();
  }

  async #relist(): Promise<void> {
    this.#listedAt = Date.now();
    await this.#supervisor?.refresh();
  }

  /** A renewal in the background can be the first to find that the grant is gone, or is now another account's. */
  async #fetch(refused: string | undefined): Promise<HeldToken> {
    const supply = this.#supply!;
    const { account } = supply;
    try {
      const token = await supply.fetch(refused);
      if (this.#supervisor && account !== undefined && supply.account !== account) {
        this.#hangUp();
        this.#supervise();
      }
      return token;
    } catch (error) {
      if (error instanceof NoCredential) this.#refuse(error);
      throw error;
    }
  }

  async #divert(fault: Fault, call: PendingCall | undefined): Promise<boolean> {
    const answer = httpAnswerOf(fault);
    const { status, challenge } = answer ?? {};
    if (!call) this.isTurnedAway = answer?.refusesCredential ?? false;
    if (status === 403 && challenge && (await this.#askForScopes(challenge, call))) return true;
    const rejection = status === 401 && this.#tokens?.isRejected && (await this.#supply!.rejected?.());
    if (rejection) this.#refuse(rejection);
    if (!this.#refusal) return false;
    if (call) this.#failForWantOfCredential(call);
    return true;
  }

  /** True if it has seen to the refusal. Only the call that needs more fails, since the user's others still work. */
  async #askForScopes(challenge: string, call: PendingCall | undefined): Promise<boolean> {
    const refusal = await this.#supply?.forbidden?.(challenge);
    if (!refusal) return false;
    this.#tokens!.forget();
    if (refusal instanceof NoCredential) {
      if (call) call.fail(refusal.code, refusal.message, 'no');
      else this.#refuse(refusal);
      return true;
    }
    // The token that was sent may be from before the user gave them.
    if (!call || call.resent) return false;
    call.resent = true;
    void this.#sendWhenConnected(call);
    return true;
  }

  /** In the gate's words, so that it reads the same whether or not the tools had been listed. */
  #failForWantOfCredential(call: PendingCall): void {
    const { status, refusal } = this.upstream!;
    const failure = unavailableServer({ alias: status.name, unavailable: status.last_error, refusal });
    call.finish({ failure, ran: call.requestState === undefined ? 'no' : 'maybe' });
  }

  #refuse(refusal: NoCredential): void {
    const before = this.upstream;
    this.#refusal = refusal;
    this.#tokens?.forget();
    this.#hangUp();
    if (!isDeepStrictEqual(before?.status, this.upstream!.status)) this.#onChange();
  }

  #hangUp(): void {
    const supervisor = this.#supervisor;
    this.#supervisor = undefined;
    if (supervisor) this.#shared.retire(supervisor);
  }
}
