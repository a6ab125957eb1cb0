import { Readable } from 'node:stream';
import { hasStatus } from '../kube/client.ts';
import { messageOf } from '../base/thrown.ts';
import { reportsOn, statusOf, statusTime, type Evidence } from './conditions.ts';
import type { NamespaceContext } from './context.ts';
import { eventsFor } from './events.ts';
import { EVENT, RESOURCE_KINDS, specVersionOf, type Resource, type Status } from './kinds.ts';
import { patienceFor } from './pacing.ts';
import type { DesiredState } from './desired-state.ts';
import { askPool } from './pool.ts';
import { sharedStatusOf } from './shared-status.ts';

const CONCURRENCY = 4;
/** What the pods said goes out of date, so a long pass is cut short and they are asked again. */
const MAX_PASS_MS = 1000;
/** After this many failures the fault is not with one resource, and the rest can wait for the next pass. */
const MAX_FAILURES = 10;
/** When hundreds change at once they have one cause, and the statuses still tell of each. */
const MAX_EVENTS_PER_PASS = 25;

interface Update {
  resource: Resource;
  status: Status;
}

/** Keeps the status of one namespace's resources true. */
export class Reporter {
  /** How many pods, when last asked, had another revision than the one they should have. */
  stalePods = 0;

  readonly #context: NamespaceContext;
  /** Since when each generation of a resource has had a status that is out of date. */
  #staleSince = new Map<string, number>();

  constructor(context: NamespaceContext) {
    this.#context = context;
  }

  /** Gives whether it wrote all that was due. */
  async report({ revision, outcomes }: DesiredState, writeFailure: string | undefined): Promise<boolean> {
    const { namespace, scope } = this.#context;
    const pool = await askPool(scope.pods.list(namespace));
    this.stalePods = pool.answers.filter((answer) => answer.revision !== revision).length;
    const evidence = { revision, writeFailure, pool };
    const now = statusTime();
    this.#passOnShared(outcomes, evidence, now);
    return this.#writeAll(this.#due(outcomes, evidence, now), now);
  }

  /** A shared resource has one status for all of its namespaces, which the reporter of its own writes. */
  #passOnShared(outcomes: DesiredState['outcomes'], evidence: Evidence, now: string): void {
    const { namespace, sharing } = this.#context;
    const views = outcomes
      .filter(({ resource }) => sharing.includes(resource))
      .map(({ resource, outcome }) => {
        const status = statusOf(outcome, evidence, sharing.viewIn(namespace, resource)?.status, now);
        return [specVersionOf(resource), { status, reports: reportsOn(outcome, evidence.pool) }] as const;
      });
    sharing.record(namespace, new Map(views));
  }

  async #writeAll(updates: Update[], now: string): Promise<boolean> {
    const deadline = performance.now() + MAX_PASS_MS;
    const failures: unknown[] = [];
    let [attempts, events] = [0, 0];
    const write = async (update: Update): Promise<void> => {
      if (failures.length >= MAX_FAILURES || performance.now() > deadline) return;
      attempts++;
      try {
        await this.#write(update);
        for (const event of eventsFor(update.resource, update.status, now)) {
          if (events++ < MAX_EVENTS_PER_PASS) await this.#announce(event);
        }
      } catch (error) {
        // It was deleted, or deleted and made again, and the watch is about to say so.
        if (!hasStatus(error, 404, 409)) failures.push(error);
      }
    };
    await Readable.from(updates).forEach(write, { concurrency: CONCURRENCY });
    if (failures.length > 0) throw failures[0];
    return attempts === updates.length;
  }

  #due(outcomes: DesiredState['outcomes'], evidence: Evidence, now: string): Update[] {
    const { namespace, scope, sharing } = this.#context;
    const staleSince = new Map<string, number>();
    const updates = outcomes.flatMap(({ resource: rendered, outcome }) => {
      const version = specVersionOf(rendered);
      const resource = scope.resources[outcome.kind].get(namespace, outcome.name);
      if (!resource || specVersionOf(resource) !== version) return [];

      const status = sharing.includes(resource)
        ? sharedStatusOf(resource, sharing.viewsOf(resource), now)
        : statusOf(outcome, evidence, resource.status, now);
      const patience = patienceFor(resource.status, status);
      if (patience === undefined) return [];
      const since = this.#staleSince.get(version) ?? performance.now();
      staleSince.set(version, since);
      return performance.now() - since >= patience ? [{ resource, status }] : [];
    });
    this.#staleSince = staleSince;
    return updates;
  }

  async #write({ resource, status }: Update): Promise<void> {
    const { scope, writer } = this.#context;
    const { namespace, name, uid } = resource.metadata;
    const object = { metadata: { namespace, name, uid }, status };
    const written = await writer.apply<Resource>(RESOURCE_KINDS[resource.kind], object, 'status');
    scope.resources[resource.kind].absorb(written, resource);
    this.#staleSince.delete(specVersionOf(resource));
  }

  /** An Event is a courtesy, and is not tried again. */
  async #announce(event: object): Promise<void> {
    const { namespace, writer, log } = this.#context;
    await writer.create(EVENT, namespace, event).catch((error: unknown) => {
      log.warn({ namespace, error: messageOf(error) }, 'could not record an event');
    });
  }
}
