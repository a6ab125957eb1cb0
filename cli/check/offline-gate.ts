/** The gate's own judge with no server behind it. Each call finds a catalogue of just its tool, as listed or else made up. */
import type { Tool } from '@modelcontextprotocol/client';
import { LRUCache } from 'lru-cache';
import { OFFERINGS } from '../../api/operations.ts';
import type { Snapshot } from '../../api/snapshot.ts';
import { Catalog, type ServerEntry } from '../../runtime/catalog/catalog.ts';
import { offeredTools } from '../../runtime/config/offered-tools.ts';
import type { Rules } from '../../runtime/gate/access.ts';
import { Judge, type Question, type Verdict } from '../../runtime/gate/judge.ts';

const MAX_CATALOGS = 4096;

export class OfflineGate {
  readonly snapshot: Snapshot;
  /** What the upstreams list, by name. Absent without `--connect`. One that acts as each user lists nothing for all. */
  readonly servers: Map<string, ServerEntry> | undefined;
  readonly #judge: Judge;
  readonly #catalogs = new LRUCache<string, Catalog>({ max: MAX_CATALOGS });
  #catalog = new Catalog();
  #nowMs = 0;

  constructor(snapshot: Snapshot, servers?: ServerEntry[]) {
    this.snapshot = snapshot;
    this.servers =
      servers &&
      new Map(servers.filter(({ forwardedIdentity }) => !forwardedIdentity).map((entry) => [entry.alias, entry]));
    const catalog: Pick<Catalog, 'view'> = { view: (visibility) => this.#catalog.view(visibility) };
    this.#judge = new Judge(
      catalog,
      () => {},
      () => this.#nowMs,
    );
    this.#judge.update(snapshot);
  }

  get rules(): Rules {
    return this.#judge.rules;
  }

  /**
   * A tool as callers are offered it, with `annotations` over its own and the upstream's `tools` over both. Undefined if
   * the upstream's list or its pins lack it. The upstream exists.
   */
  offered(server: string, name: string, annotations: Tool['annotations']): Tool | undefined {
    return this.#catalogOf(server, name, annotations).entries()[0]!.tools[0];
  }

  judge(question: Question, annotations: Tool['annotations'], nowMs: number): Verdict {
    this.#catalog = this.#catalogOf(question.server, question.tool, annotations);
    this.#nowMs = nowMs;
    return this.#judge.judge(question);
  }

  #catalogOf(server: string, name: string, annotations: Tool['annotations']): Catalog {
    const key = JSON.stringify([server, name, annotations]);
    let catalog = this.#catalogs.get(key);
    if (!catalog) {
      const { pinned, tools: rules } = this.snapshot.upstreams.find((upstream) => upstream.name === server)!;
      const entry = this.servers?.get(server);
      const madeUp: Tool | undefined =
        pinned && !Object.hasOwn(pinned, name) ? undefined : { name, inputSchema: { type: 'object' } };
      const tool = entry ? entry.tools.find((listed) => listed.name === name) : madeUp;
      const tools = tool ? [{ ...tool, annotations: { ...tool.annotations, ...annotations } }] : [];
      catalog = new Catalog();
      catalog.set({
        alias: server,
        tools: offeredTools(tools, [], rules),
        offerings: entry ? entry.offerings : [...OFFERINGS],
      });
      this.#catalogs.set(key, catalog);
    }
    return catalog;
  }
}
