import type { RegoCompiler } from '../api/rego/compiler.ts';
import type { NamespaceContext } from './context.ts';
import { Heartbeat } from './heartbeat.ts';
import { desiredStateOf, type DesiredState } from './desired-state.ts';
import { Reporter } from './reporter.ts';
import { versionOf } from './scope.ts';
import { ensureStoreSecret } from './store-secret.ts';
import { writeConfig } from './write-config.ts';

const MIN_POLL_MS = 50;
const MAX_POLL_MS = 5000;

/** Looks after one namespace. Publishing and reporting run apart, so that no slow pod or status delays an edit. */
export class Reconciler {
  /** What was last written, or tried. */
  published?: { desired: DesiredState; failure?: string; at: number };

  readonly #context: NamespaceContext;
  readonly #compiler: RegoCompiler;
  readonly #reporter: Reporter;
  readonly #heartbeat: Heartbeat;
  /** Whether the last pass left the namespace's ConfigMap and Secret as they should be. */
  #isStored = false;
  #cached?: { inputs: string; desired: DesiredState };

  constructor(context: NamespaceContext, compiler: RegoCompiler) {
    this.#context = context;
    this.#compiler = compiler;
    this.#reporter = new Reporter(context);
    this.#heartbeat = new Heartbeat(context);
  }

  get stalePods(): number {
    return this.#reporter.stalePods;
  }

  /** Rejects if it is worth trying again with nothing changed. */
  async publish(): Promise<void> {
    const { namespace, log } = this.#context;
    const desired = await this.#desiredState().catch((error: unknown) => {
      this.#isStored = false;
      throw error;
    });
    const failure = await writeConfig(desired.stored, this.#context);
    const before = this.published;
    this.published = { desired, failure, at: performance.now() };
    this.#isStored = !failure;
    if (failure) throw new Error(failure);

    if (before?.desired.revision !== desired.revision || before.failure) {
      log.info({ namespace, revision: desired.revision, resources: desired.outcomes.length }, 'published');
    }
    const uncompiled = desired.outcomes.find(({ outcome }) => outcome.reason === 'CompilerUnavailable');
    if (uncompiled) this.#cached = undefined;
    await ensureStoreSecret(this.#context);
    if (uncompiled) throw new Error(uncompiled.outcome.message);
  }

  /** Gives the time until the pods should be asked again: short just after a change, when their answer will change. */
  async report(): Promise<number | undefined> {
    if (!this.published) return undefined;
    const finished = await this.#reporter.report(this.published.desired, this.published.failure);
    if (!finished) return MIN_POLL_MS;
    return Math.min(MIN_POLL_MS + (performance.now() - this.published.at) / 2, MAX_POLL_MS);
  }

  /** Gives the time until the pool should next be told that its configuration is current. */
  confirm(): Promise<number | undefined> {
    return this.#heartbeat.beat(this.#isStored);
  }

  async #desiredState(): Promise<DesiredState> {
    const { namespace, scope, sharing } = this.#context;
    const [own, shared] = [scope.sourcesIn(namespace), sharing.into(namespace)];
    const inputs = `${versionOf(own)} ${shared ? versionOf(shared) : ''}`;
    if (this.#cached?.inputs !== inputs) {
      this.#cached = { inputs, desired: await desiredStateOf({ own, shared, home: sharing.home }, this.#compiler) };
    }
    return this.#cached.desired;
  }
}
