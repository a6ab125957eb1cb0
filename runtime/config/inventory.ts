import type { Tool } from '@modelcontextprotocol/client';
import { EventEmitter } from 'node:events';
import { callerLimits, type CallerLimits, type Limits } from '../../api/limits.ts';
import type { PodStatus, SourceStatus } from '../../api/pod-status.ts';
import { EMPTY_CONFIG, type Config, type Snapshot, type UpstreamConfig } from '../../api/snapshot.ts';
import type { Caller } from '../../api/caller.ts';
import { Catalog, type ServerEntry, type View } from '../catalog/catalog.ts';
import { canBeRedacted } from '../upstream/secrets/redactor.ts';
import { secretSourcesOf, summaryOf, type SecretSource } from '../upstream/secrets/secrets.ts';
import type { Upstreams } from '../upstream/upstreams.ts';
import type { Logger } from '../../base/log.ts';
import type { Offer } from './offered-tools.ts';
import { entryOf, STILL_CONNECTING } from './server-entry.ts';
import type { UserListing } from './user-tools.ts';
import type { Via } from '../gate/coverage.ts';
import { forwardedIdentityOf } from '../../api/principal.ts';
import { ServerTools } from './server-tools.ts';
import { Rules, type Access } from '../gate/access.ts';
import { policyStatuses, storeNote } from '../gate/policy-status.ts';
import { listedNames, type ToolNames } from '../gate/tool-names.ts';

interface InventoryEvents {
  snapshot: [Snapshot];
  /** The offer is the same object for as long as the server's tools and its resource are. */
  server: [ServerEntry, Offer];
  removed: [alias: string];
  /** Without a listing, the user has been dropped. */
  user: [alias: string, principal: string, UserListing | undefined];
}

export interface LimitSettings {
  /** Those that flags have set, for a caller whose policies set none. */
  flagLimits: Partial<Limits>;
  ceilings: Limits;
}

/** What there is at this moment, and who may see it: the loaded snapshot, and the tools that its upstreams list. */
export class Inventory extends EventEmitter<InventoryEvents> {
  readonly catalog = new Catalog();
  snapshot = EMPTY_CONFIG.snapshot;
  loaded = false;
  /** What the source of the configuration adds to the status. */
  sourceStatus?: () => SourceStatus;
  readonly #upstreams: Upstreams;
  readonly #limitsByAccess = new WeakMap<Access, CallerLimits>();
  readonly #limits: LimitSettings;
  readonly #log: Logger;
  readonly #hasStore: boolean;
  #rules = new Rules(this.snapshot);
  #credentials = EMPTY_CONFIG.credentials;
  #secrets?: string[];
  #policyStatuses?: PodStatus['policies'];
  #toolNames?: ToolNames;
  readonly #tools = new Map<string, ServerTools>();

  constructor(upstreams: Upstreams, { log, hasStore, ...limits }: LimitSettings & { log: Logger; hasStore: boolean }) {
    super();
    this.#upstreams = upstreams;
    this.#limits = limits;
    this.#log = log;
    this.#hasStore = hasStore;
  }

  get revision(): string {
    return this.snapshot.revision;
  }

  /** Replaces the configuration whole. The next call of any script is judged by it. */
  apply(config: Config): void {
    this.snapshot = config.snapshot;
    this.#credentials = config.credentials;
    this.#secrets = undefined;
    this.#rules = new Rules(config.snapshot);
    this.#policyStatuses = undefined;
    this.loaded = true;
    for (const policy of this.#hasStore ? [] : config.snapshot.policies) {
      const message = storeNote(policy);
      if (message) this.#log.warn({ policy: policy.name }, message);
    }
    this.emit('snapshot', config.snapshot);
    this.#upstreams.apply(config);
  }

  /** Reads one upstream's state and tools again. */
  upstreamChanged(alias: string): void {
    this.#policyStatuses = undefined;
    this.#toolNames = undefined;
    const upstream = this.#upstreams.get(alias);
    if (!upstream) {
      this.catalog.delete(alias);
      this.#tools.delete(alias);
      this.emit('removed', alias);
      return;
    }
    const serverTools = this.#tools.get(alias) ?? new ServerTools(this.#log.child({ upstream: alias }));
    this.#tools.set(alias, serverTools);
    serverTools.update(upstream);
    const entry = entryOf(upstream, serverTools.offer);
    const forwardedIdentity = forwardedIdentityOf(upstream.config);
    if (forwardedIdentity) entry.forwardedIdentity = forwardedIdentity;
    // Its status may quote what it said to one of its users, and every other user sees this entry at first.
    if (upstream.status.users !== undefined)
      Object.assign(entry, { unavailable: STILL_CONNECTING, mayQuote: undefined });
    this.catalog.set(entry);
    this.emit('server', entry, serverTools.offer);
  }

  access(caller: Caller): Access {
    return this.#rules.for(caller);
  }

  /** Reads again what one user has of an upstream that acts as each. */
  userChanged(alias: string, principal: string): void {
    const change = this.#tools.get(alias)?.updateUser(principal, this.#upstreams.ofUser(alias, principal));
    if (!change) return;
    this.catalog.setForUser(alias, principal, change.listing?.entry);
    this.emit('user', alias, principal, change.listing);
  }

  /**
   * Has the caller's own tools listed, on the upstreams that they see and that act as each user. `only` can name the
   * ones that are needed, in any spelling. It gives a promise only if there is a wait, which is short.
   */
  prepare(caller: Caller, via: Via, only?: () => string[] | undefined): Promise<unknown> | undefined {
    if (this.catalog.users.isEmpty) return undefined;
    const view = this.catalog.view(this.#rules.for(caller)[via]);
    const aliases = only?.()?.flatMap((server) => view.spell(server) ?? []) ?? this.catalog.users.aliases;
    const waits = aliases.flatMap((alias) => (view.entry(alias) && this.#upstreams.prepare(alias, caller)) ?? []);
    return waits.length > 0 ? Promise.all(waits) : undefined;
  }

  /** Whether the caller has any grant. */
  knows(caller: Caller): boolean {
    return this.#rules.for(caller).isKnown(this.#listedNames());
  }

  whyUnknown(caller: Caller): string {
    return this.#rules.for(caller).whyUnknown(caller);
  }

  view(caller: Caller, via: 'script' | 'proxy', servers?: string[]): View {
    return this.catalog.view(this.#rules.for(caller)[via], servers, caller);
  }

  /** A tool that was called. It may have left the list since, and then has no schemas. */
  tool(server: string, name: string, caller: Caller): Tool {
    const tools = this.#tools.get(server);
    const tool = tools?.get(name) ?? tools?.getFor(this.catalog.users.of(caller)?.byAlias.get(server), name);
    return tool ?? { name, inputSchema: { type: 'object' } };
  }

  /** Whether the server has a credential that would be redacted from its replies. */
  redacts(server: string): boolean {
    const config = this.#upstreams.get(server)?.config;
    if (config?.tokenExchange ?? config?.perUser) return true;
    return config !== undefined && summaryOf(this.#secretSources(config)).credentials.length > 0;
  }

  /** Of every upstream, as configured. */
  get secrets(): string[] {
    return (this.#secrets ??= this.snapshot.upstreams.flatMap((config) =>
      this.#secretSources(config).flatMap(({ secrets }) => secrets.filter(canBeRedacted)),
    ));
  }

  #secretSources(config: UpstreamConfig): SecretSource[] {
    return secretSourcesOf(
      config,
      Object.hasOwn(this.#credentials, config.name) ? this.#credentials[config.name] : undefined,
    );
  }

  limitsFor(caller: Caller): CallerLimits {
    const access = this.#rules.for(caller);
    let limits = this.#limitsByAccess.get(access);
    if (!limits) {
      limits = callerLimits(access.limits, this.#limits.flagLimits, this.#limits.ceilings);
      this.#limitsByAccess.set(access, limits);
    }
    return limits;
  }

  status(): PodStatus {
    return {
      revision: this.loaded ? this.revision : null,
      ...this.sourceStatus?.(),
      upstreams: this.#upstreams.list().map(({ status }) => ({ ...status, ...this.#tools.get(status.name)?.status })),
      policies: (this.#policyStatuses ??= policyStatuses(this.snapshot, this.#listedNames(), this.#hasStore)),
    };
  }

  #listedNames(): ToolNames {
    return (this.#toolNames ??= listedNames(this.catalog.entries()));
  }
}
