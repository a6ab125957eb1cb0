import { setMaxListeners } from 'node:events';
import type { KubeClient } from '../kube/client.ts';
import { LEASE, type OwnerReference } from '../kube/objects.ts';
import type { Logger } from '../base/log.ts';
import type { RegoCompiler } from '../api/rego/compiler.ts';
import { messageOf } from '../base/thrown.ts';
import { markUnserved } from './unserved.ts';
import { ROLE_BINDING } from './kinds.ts';
import type { Metrics, Observed } from './metrics.ts';
import { Onboarding } from './onboarding.ts';
import { Queue } from './queue.ts';
import { Reconciler } from './reconciler.ts';
import { Scope } from './scope.ts';
import { tendKeys } from './server-keys.ts';
import { Sharing } from './sharing.ts';
import { emptyCredentials } from './write-config.ts';
import type { Term } from './term.ts';
import { Writer } from './writer.ts';

/** The news from many namespaces about one shared edit is summed up together. */
const GATHER_NEWS_MS = 100;

interface ControllerOptions {
  client: KubeClient;
  namespaces: string[] | 'all';
  /** Whether to serve, as well, each namespace that lets the operator in. */
  onboarding: boolean;
  compiler: RegoCompiler;
  metrics: Metrics;
  log: Logger;
  term: Term;
}

/** All that a leader does. It starts from fresh lists, so it never writes what it knew before its term. */
export class Controller {
  readonly #options: ControllerOptions;
  readonly #stopping = new AbortController();
  readonly #signal: AbortSignal;
  readonly #writer: Writer;
  /** By namespace, or one under `undefined` for all of them. */
  readonly #scopes = new Map<string | undefined, Scope>();
  /** Those of namespaces that are no longer served, until their resources say so. */
  readonly #departed = new Map<string, Scope>();
  readonly #reconcilers = new Map<string, Reconciler>();
  readonly #sharing: Sharing;
  readonly #onboarding?: Onboarding;

  readonly #publishing: Queue;
  readonly #reporting: Queue;
  readonly #confirming: Queue;
  readonly #rotating: Queue;

  constructor(options: ControllerOptions) {
    const { client, namespaces, onboarding, metrics, log, term } = options;
    const signal = AbortSignal.any([term.signal, this.#stopping.signal]);
    setMaxListeners(0, signal);
    this.#options = options;
    this.#signal = signal;
    this.#writer = new Writer(client, term, (kind) => {
      if (kind !== LEASE.kind) metrics.writes.inc({ kind });
    });

    const queue = (complaint: string, handle: (namespace: string) => Promise<number | void>): Queue =>
      new Queue({
        signal,
        handle,
        onError: (namespace, e) => log.error({ namespace, error: messageOf(e) }, complaint),
      });
    this.#publishing = queue('could not publish', (namespace) => this.#publish(namespace));
    this.#reporting = queue('could not write status', (namespace) => this.#report(namespace));
    this.#confirming = queue('could not renew the heartbeat', async (namespace) =>
      this.#reconcilers.get(namespace)?.confirm(),
    );
    this.#rotating = queue('could not write the key of a stdio server', (namespace) =>
      tendKeys(this.#scopeOf(namespace)?.sourcesIn(namespace).secrets ?? [], this.#writer),
    );

    for (const namespace of namespaces === 'all' ? [undefined] : new Set(namespaces)) this.#open(namespace);
    const home = client.namespace;
    this.#sharing = new Sharing({
      home,
      scope: this.#scopeOf(home),
      served: () => this.#served(),
      onNews: () => this.#reporting.add(home, GATHER_NEWS_MS),
    });
    if (onboarding && namespaces !== 'all') {
      const onFailure = (): void => metrics.watchFailures.inc({ resource: ROLE_BINDING.plural });
      this.#onboarding = new Onboarding({ client, signal, log, onFailure, onChange: (name) => this.#admit(name) });
    }
  }

  observe(): Observed {
    const reconcilers = [...this.#reconcilers.values()];
    const mirrors = [...this.#scopes.values(), this.#onboarding].flatMap((watcher) => watcher?.mirrors ?? []);
    return {
      stalePods: reconcilers.reduce((sum, { stalePods }) => sum + stalePods, 0),
      queueDepth: this.#publishing.depth,
      watchesDown: mirrors.filter(({ down }) => down).length,
      resources: this.#served().flatMap(({ namespace, scope }) => scope.resourcesIn(namespace)),
      fill: Math.max(0, ...reconcilers.map(({ published }) => published?.desired.fill ?? 0)),
    };
  }

  /** For an operator that will have no successor. */
  async retire(): Promise<void> {
    this.#stopping.abort();
    await markUnserved(this.observe().resources, this.#writer);
  }

  #open(namespace: string | undefined): void {
    const { client, metrics, log } = this.#options;
    const onChange = (changed: string): void => this.#publishing.add(changed);
    const onFailure = (resource: string): void => metrics.watchFailures.inc({ resource });
    this.#scopes.set(namespace, new Scope({ client, namespace, signal: this.#signal, log, onChange }, onFailure));
  }

  /** Starts or stops serving a namespace whose RoleBindings have changed. */
  #admit(namespace: string): void {
    const { namespaces, log } = this.#options;
    const scope = this.#scopes.get(namespace);
    const isWanted = namespaces.includes(namespace) || this.#onboarding!.bindingsIn(namespace).length > 0;
    if (isWanted && !scope) {
      log.info({ namespace }, 'serving a namespace');
      this.#departed.delete(namespace);
      this.#open(namespace);
    } else if (!isWanted && scope) {
      log.info({ namespace }, 'no longer serving a namespace');
      scope.close();
      this.#scopes.delete(namespace);
      this.#reconcilers.delete(namespace);
      this.#departed.set(namespace, scope);
      this.#reporting.add(namespace);
    }
    this.#publishing.add(namespace);
  }

  async #publish(namespace: string): Promise<void> {
    const { compiler, metrics, log } = this.#options;
    const sharing = this.#sharing;
    if (!sharing.synced) return;
    if (sharing.hasChanged()) {
      for (const other of this.#served()) if (other.namespace !== namespace) this.#publishing.add(other.namespace, 0);
    }
    const scope = this.#scopeOf(namespace);
    if (!scope?.synced) return;
    if (!scope.namespaces().has(namespace)) {
      this.#reconcilers.delete(namespace);
      this.#reporting.add(namespace);
      return emptyCredentials(scope, namespace, this.#writer);
    }

    const owners = (): OwnerReference[] | undefined => this.#ownersIn(namespace);
    const reconciler =
      this.#reconcilers.get(namespace) ??
      new Reconciler({ namespace, scope, sharing, owners, writer: this.#writer, log }, compiler);
    this.#reconcilers.set(namespace, reconciler);
    try {
      await metrics.measure(() => reconciler.publish());
    } finally {
      for (const queue of [this.#reporting, this.#confirming, this.#rotating]) queue.add(namespace);
    }
  }

  /** A namespace that is no longer served is marked so in this queue, so that no report that is under way can undo it. */
  async #report(namespace: string): Promise<number | void> {
    const reconciler = this.#reconcilers.get(namespace);
    if (reconciler) return reconciler.report();
    this.#sharing.record(namespace, new Map());
    await markUnserved(this.#departed.get(namespace)?.resourcesIn(namespace) ?? [], this.#writer);
    this.#departed.delete(namespace);
  }

  /** In the operator's own namespace, the chart's hook deletes what was stored. */
  #ownersIn(namespace: string): OwnerReference[] | undefined {
    const bindings = this.#onboarding?.bindingsIn(namespace) ?? [];
    return bindings.length > 0 && namespace !== this.#sharing.home ? bindings : undefined;
  }

  #served(): Array<{ namespace: string; scope: Scope }> {
    return [...this.#scopes.values()].flatMap((scope) =>
      Array.from(scope.namespaces(), (namespace) => ({ namespace, scope })),
    );
  }

  #scopeOf(namespace: string): Scope | undefined {
    return this.#scopes.get(namespace) ?? this.#scopes.get(undefined);
  }
}
