import { createHash } from 'node:crypto';
import type { PolicyConfig, Snapshot, UpstreamConfig } from './snapshot.ts';

export function digest(content: string | Uint8Array): string {
  return createHash('sha256').update(content).digest('hex').slice(0, 16);
}

/** JSON that is the same text whatever order the keys were set in. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_key, item: unknown) =>
    typeof item === 'object' && item !== null && !Array.isArray(item)
      ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1)))
      : item,
  );
}

/** Puts the parts in one order, and names the whole by its content. A module's name is already its digest. */
export function snapshotOf(
  upstreams: UpstreamConfig[],
  policies: PolicyConfig[],
  modules: Snapshot['modules'],
): Snapshot {
  const parts = { upstreams: upstreams.toSorted(byName), policies: policies.toSorted(byName) };
  const revision = digest(canonicalJson([parts.upstreams.map(withoutEnv), parts.policies]));
  return { version: 1, revision, ...parts, modules };
}

function byName(a: { name: string }, b: { name: string }): number {
  if (a.name !== b.name) return a.name < b.name ? -1 : 1;
  return canonicalJson(a) < canonicalJson(b) ? -1 : 1;
}

/** The revision is published, so it must not let anyone test a guess at a credential. */
function withoutEnv(upstream: UpstreamConfig): unknown {
  return { ...upstream, endpoint: { ...upstream.endpoint, env: undefined } };
}
