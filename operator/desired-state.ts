/** From a namespace's resources to a ConfigMap and a Secret that Kubernetes will take. */
import { KIB, MIB } from '../base/units.ts';
import type { RegoCompiler } from '../api/rego/compiler.ts';
import { render, type RenderInput, type ResourceStatus } from '../api/render.ts';
import { modeOf } from '../api/render-policy.ts';
import { summed } from '../api/policy-warnings.ts';
import { isShared } from '../api/sharing.ts';
import type { Credentials } from '../api/snapshot.ts';
import { CONFIG_MAP_NAME, encodeConfig, SECRET_NAME, type StoredConfig } from '../api/stored.ts';
import type { Resource } from './kinds.ts';
import type { Sources } from './scope.ts';

/** What the values of one ConfigMap or Secret may add up to. */
const CAPACITY = MIB;
/** A list of subjects or upstreams that is longer than this may itself be what does not fit. */
const MAX_SCOPE_BYTES = 4 * KIB;

interface Inputs {
  own: Sources;
  /** What comes from `home`, which is the operator's own namespace. */
  shared?: Sources;
  home: string;
}

export interface DesiredState {
  stored: StoredConfig;
  revision: string;
  outcomes: Array<{ resource: Resource; outcome: ResourceStatus }>;
  /** The share of its capacity that the fuller object needs for all of the resources. */
  fill: number;
}

interface Draft extends Pick<DesiredState, 'stored' | 'revision' | 'fill'> {
  statuses: ResourceStatus[];
  credentials: Credentials;
  /** By policy. */
  dataBytes: Map<string, number>;
  bytes: { configMap: number; secret: number };
}

/**
 * Where all do not fit, the largest resources are left out, in a way that only takes access away. To write nothing
 * instead would leave the old snapshot in force, with every grant that has since been revoked.
 */
export async function desiredStateOf({ own, shared, home }: Inputs, compiler: RegoCompiler): Promise<DesiredState> {
  const sharedKeys = new Set(shared?.resources.map(keyOf));
  const isShadowed = (resource: Resource): boolean => sharedKeys.has(keyOf(resource));
  const resources = [...(shared?.resources ?? []), ...own.resources.filter((resource) => !isShadowed(resource))];
  const configMaps = [...own.configMaps, ...(shared?.configMaps ?? [])];
  const draftOf = (chosen: Resource[]): Promise<Draft> =>
    draft({ ...own, resources: chosen, configMaps, shared: shared && { ...shared, namespace: home } }, compiler);
  const whole = await draftOf(resources);
  const { stored, revision, statuses, kept } =
    whole.fill <= 1 ? { ...whole, kept: resources } : await shed(largestFirst(resources, whole), draftOf);

  const rendered = new Map(kept.map((resource, index) => [resource, statuses[index]!]));
  const outcomes = [
    ...resources.map((resource) => ({
      resource,
      outcome: withSharingWarning(rendered.get(resource) ?? leftOut(resource, whole), resource, home),
    })),
    ...own.resources.filter(isShadowed).map((resource) => ({ resource, outcome: shadowed(resource, home) })),
  ];
  return { stored, revision, fill: whole.fill, outcomes };
}

function keyOf({ kind, metadata }: Resource): string {
  return `${kind}/${metadata.name}`;
}

async function draft(input: RenderInput, compiler: RegoCompiler): Promise<Draft> {
  const { config, statuses } = await render(input, compiler);
  const stored = encodeConfig(config);
  const bytes = {
    configMap: sizeOf(stored.configMap.data, 'utf8') + sizeOf(stored.configMap.binaryData, 'base64'),
    secret: sizeOf(stored.secret.data, 'base64'),
  };
  const fill = Math.max(bytes.configMap, bytes.secret) / CAPACITY;
  const { revision, policies, modules } = config.snapshot;
  const dataBytes = new Map(policies.map(({ name, rego }) => [name, rego?.data ? modules[rego.data]!.length : 0]));
  return { stored, statuses, bytes, dataBytes, fill, revision, credentials: config.credentials };
}

function sizeOf(values: Record<string, string>, encoding: BufferEncoding): number {
  return Object.values(values).reduce((sum, value) => sum + Buffer.byteLength(value, encoding), 0);
}

function jsonBytes(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value) ?? '');
}

/** By what each adds to the object that overflows. Ties go by identity, so that order does not matter. */
function largestFirst(resources: Resource[], { bytes, dataBytes, credentials }: Draft): Resource[] {
  const weigh = ({ kind, metadata, spec }: Resource): number =>
    (bytes.configMap > CAPACITY ? jsonBytes(spec) : 0) +
    (bytes.configMap > CAPACITY && kind === 'CodeModePolicy' ? (dataBytes.get(metadata.name) ?? 0) : 0) +
    (bytes.secret > CAPACITY && kind === 'McpUpstream' ? jsonBytes(credentials[metadata.name]) : 0);
  return resources
    .map((resource) => ({ resource, weight: weigh(resource), key: keyOf(resource) }))
    .sort((a, b) => b.weight - a.weight || (a.key < b.key ? -1 : 1))
    .map(({ resource }) => resource);
}

/** Bisects for the fewest to leave out. If even the stand-ins do not fit, what remains is empty and denies all. */
async function shed(
  ordered: Resource[],
  draftOf: (resources: Resource[]) => Promise<Draft>,
): Promise<Draft & { kept: Resource[] }> {
  let best = { ...(await draftOf([])), kept: [] as Resource[] };
  let [low, high] = [1, ordered.length];
  // Most often one resource is to blame, so that is tried first.
  for (let count = 1; low <= high; count = (low + high) >> 1) {
    const kept = ordered.slice(count);
    const attempt = await draftOf([...kept, ...ordered.slice(0, count).flatMap(standIn)]);
    if (attempt.fill > 1) low = count + 1;
    else [best, high] = [{ ...attempt, kept }, count - 1];
  }
  return best;
}

/** An upstream can simply go. A policy may have been holding something back, so one that denies takes its place. */
function standIn(resource: Resource): Resource[] {
  if (resource.kind === 'McpUpstream') return [];
  const bounded = (list: unknown): unknown => (jsonBytes(list) > MAX_SCOPE_BYTES ? ['*'] : list);
  const { subjects, upstreams, limits, mode } = resource.spec ?? {};
  return [
    { ...resource, spec: { subjects: bounded(subjects), upstreams: bounded(upstreams), deny: ['*'], limits, mode } },
  ];
}

function leftOut(resource: Resource, { bytes }: Draft): ResourceStatus {
  const object = bytes.configMap > CAPACITY ? `ConfigMap ${CONFIG_MAP_NAME}` : `Secret ${SECRET_NAME}`;
  const message =
    `This namespace's resources need more than the 1 MiB that ${object} can hold, so the largest are left out, ` +
    'and this is one. Make it smaller, or move some resources to another namespace.';
  return { ...refusal(resource, 'SnapshotTooLarge', message), ...modeOf(resource.spec) };
}

function shadowed(resource: Resource, home: string): ResourceStatus {
  const message = `It has no effect, since ${home} shares a ${resource.kind} of this name. Give it another name.`;
  return refusal(resource, 'Shadowed', message);
}

function refusal({ kind, metadata: { name, generation } }: Resource, reason: string, message: string): ResourceStatus {
  return { kind, name, generation, accepted: false, reason, message, problems: [] };
}

function withSharingWarning(outcome: ResourceStatus, resource: Resource, home: string): ResourceStatus {
  if (!isShared(resource) || resource.metadata.namespace === home) return outcome;
  const message = `It holds in its own namespace alone, since spec.namespaces is honoured only in ${home}.`;
  return { ...outcome, warning: summed([{ reason: 'NotShared', message }, outcome.warning]) };
}
