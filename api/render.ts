/** From resources and Secrets to a configuration and statuses. Flags, files and the cluster all come through here. */
import { z } from 'zod';
import { matcher } from '../base/pattern.ts';
import type { KubeObject } from '../kube/objects.ts';
import { underGuardrails } from './guardrails.ts';
import type { ConfigMapLike } from './policy-data.ts';
import { summed, warningsOf, type Warning } from './policy-warnings.ts';
import { check, describeProblems, type Problem } from './problem.ts';
import type { RegoCompiler } from './rego/compiler.ts';
import { invalidPolicy, modeOf, renderPolicy, withLabelsInReach, type RenderedPolicy } from './render-policy.ts';
import { renderUpstream, type RenderedUpstream } from './render-upstream.ts';
import { codeModePolicy, mcpUpstream } from './resources.ts';
import { snapshotOf } from './revision.ts';
import type { SecretLike } from './secrets.ts';
import { isGranting, SUSPENDED, type Config, type PolicyConfig } from './snapshot.ts';

export type { SecretLike };

export interface RenderInput {
  /** Each is an `McpUpstream` or else is read as a `CodeModePolicy`, so that a misspelt kind denies. */
  resources: unknown[];
  secrets: SecretLike[];
  /**
   * The resources of this namespace are shared with the one that is rendered. They alone find its Secrets, and they
   * find no Secret or required policy of a team's, which could otherwise stand in for one that is missing.
   */
  shared?: { namespace: string; secrets: SecretLike[] };
  /** One that names a namespace is only for the policies of that namespace. */
  configMaps?: ConfigMapLike[];
  /** What flags add. The caller reports their faults. */
  local?: { upstreams: RenderedUpstream[]; policies: RenderedPolicy[]; hasCaller?: boolean };
}

export interface ResourceStatus {
  kind: 'McpUpstream' | 'CodeModePolicy';
  name: string;
  generation?: number;
  mode?: 'audit';
  accepted: boolean;
  reason: string;
  message: string;
  /** What `message` sums up, field by field. */
  problems: Problem[];
  /** It is valid, and yet is unlikely to do what was meant. */
  warning?: Warning;
}

const knownKind = z.object({ kind: z.enum(['McpUpstream', 'CodeModePolicy']) });

/** As much as can be read of a resource, however broken it is. */
const outline = z
  .object({
    kind: knownKind.shape.kind.catch('CodeModePolicy'),
    metadata: z
      .object({ name: z.string().catch('(unnamed)'), generation: z.int().optional().catch(undefined) })
      .catch({ name: '(unnamed)' }),
    spec: z.unknown().optional(),
  })
  .catch({ kind: 'CodeModePolicy', metadata: { name: '(unnamed)' } });

type Entry = z.output<typeof outline> & { resource: unknown; clash?: Problem[] };
type Outcome = Partial<RenderedUpstream> | RenderedPolicy;

/** `statuses` has one entry for each resource, in the order given. The configuration does not depend on that order. */
export async function render(
  { resources, secrets, shared, configMaps = [], local = { upstreams: [], policies: [] } }: RenderInput,
  compiler: RegoCompiler,
): Promise<{ config: Config; statuses: ResourceStatus[] }> {
  const entries = entriesOf(resources, local);
  const policyEntries = entries.filter(({ kind }) => kind === 'CodeModePolicy');
  const upstreamEntries = entries.filter(({ kind }) => kind === 'McpUpstream');

  const policies = [
    ...(await Promise.all(policyEntries.map((entry) => policyOf(entry, configMaps, compiler)))),
    ...local.policies,
  ];
  const policyConfigs = policies.map(({ config }) => config);
  const isShared = ({ resource }: Entry): boolean =>
    shared !== undefined && (resource as Partial<KubeObject>).metadata?.namespace === shared.namespace;
  const sharedPolicies = policyEntries.flatMap((entry, index) => (isShared(entry) ? policies[index]! : []));
  const sharedConfigs = sharedPolicies.map(({ config }) => config);
  const [ownSecrets, sharedSecrets] = [byName(secrets), byName(shared?.secrets ?? [])];
  const upstreams = [
    ...upstreamEntries.map((entry) =>
      isShared(entry)
        ? upstreamOf(entry, sharedSecrets, sharedConfigs)
        : underGuardrails(upstreamOf(entry, ownSecrets, policyConfigs), sharedPolicies),
    ),
    ...local.upstreams,
  ];

  const known = [
    ...local.upstreams.map(({ config }) => config.name),
    ...upstreamEntries.map(({ metadata }) => metadata.name),
  ];
  const surroundings = { upstreams: known, labels: labelsOf(upstreams), hasLocalCaller: local.hasCaller };
  // A policy that is invalid may well be meant to grant, and says itself what is wrong.
  const mayGrant = policyConfigs.filter((policy) => isGranting(policy) || policy.invalid !== undefined);
  const granted = matcher(mayGrant.flatMap((policy) => policy.upstreams));

  const statuses = new Map<Entry, ResourceStatus>();
  for (const [index, entry] of policyEntries.entries()) {
    const policy = policies[index]!;
    statuses.set(entry, statusOf(entry, policy, summed(warningsOf(policy, surroundings))));
  }
  for (const [index, entry] of upstreamEntries.entries()) {
    statuses.set(entry, statusOf(entry, upstreams[index]!, granted(entry.metadata.name) ? undefined : NO_GRANT));
  }
  return { config: configOf(upstreams, policies), statuses: entries.map((entry) => statuses.get(entry)!) };
}

function byName(secrets: SecretLike[]): Map<string | undefined, SecretLike> {
  return new Map(secrets.map((secret) => [secret.metadata?.name, secret]));
}

/** Resources that share a name are all refused, since taking any one of them would depend on their order. */
function entriesOf(resources: unknown[], local: NonNullable<RenderInput['local']>): Entry[] {
  const entries: Entry[] = resources.map((resource) => ({ ...outline.parse(resource), resource }));
  const keyOf = ({ kind, metadata }: Entry): string => `${kind}/${metadata.name}`;
  const counts = new Map<string, number>([
    ...local.upstreams.map(({ config }) => [`McpUpstream/${config.name}`, 1] as const),
    ...local.policies.map(({ config }) => [`CodeModePolicy/${config.name}`, 1] as const),
  ]);
  for (const key of entries.map(keyOf)) counts.set(key, (counts.get(key) ?? 0) + 1);
  const clash = [{ path: ['metadata', 'name'], message: 'is used more than once' }];
  return entries.map((entry) => (counts.get(keyOf(entry))! > 1 ? { ...entry, clash } : entry));
}

async function policyOf(
  { resource, metadata, spec, clash }: Entry,
  configMaps: ConfigMapLike[],
  compiler: RegoCompiler,
): Promise<RenderedPolicy> {
  const kind = check(knownKind, resource);
  const checked = 'problems' in kind ? kind : check(codeModePolicy, resource);
  if ('problems' in checked) return invalidPolicy(metadata, spec, 'InvalidSpec', checked.problems);
  if (clash) return invalidPolicy(metadata, spec, 'DuplicateName', clash);
  const { namespace } = (resource as ConfigMapLike).metadata;
  const own = configMaps.filter((configMap) => [undefined, namespace].includes(configMap.metadata.namespace));
  return renderPolicy(metadata, checked.value.spec, compiler, own);
}

function upstreamOf(
  { resource, metadata, clash }: Entry,
  secrets: Map<string | undefined, SecretLike>,
  policies: PolicyConfig[],
): Partial<RenderedUpstream> {
  const checked = check(mcpUpstream, resource);
  if ('problems' in checked) return { fault: { reason: 'InvalidSpec', problems: checked.problems } };
  if (clash) return { fault: { reason: 'DuplicateName', problems: clash } };
  return renderUpstream(metadata, checked.value.spec, secrets, policies);
}

function labelsOf(upstreams: Array<Partial<RenderedUpstream>>): string[] {
  return upstreams.flatMap(({ config }) => config?.tools ?? []).flatMap(({ labels = [] }) => labels);
}

function configOf(upstreams: Array<Partial<RenderedUpstream>>, policies: RenderedPolicy[]): Config {
  const hasLabels = labelsOf(upstreams).length > 0;
  const snapshot = snapshotOf(
    upstreams.flatMap(({ config }) => config ?? []),
    policies.map((policy) => (hasLabels ? withLabelsInReach(policy) : policy.config)),
    Object.fromEntries(policies.flatMap(({ modules = {} }) => Object.entries(modules))),
  );
  const credentials = upstreams.flatMap(({ config, credential }) =>
    credential ? [[config!.name, credential] as const] : [],
  );
  return { snapshot, credentials: Object.fromEntries(credentials) };
}

const NO_GRANT = {
  reason: 'NoPolicyGrants',
  message: 'No policy grants its tools, so nobody can call them. Name it in a CodeModePolicy that has an allow list.',
};

function statusOf(
  { kind, metadata, spec }: Entry,
  { config, fault }: Outcome,
  warning: ResourceStatus['warning'],
): ResourceStatus {
  const identity = { kind, ...metadata, ...modeOf(spec) };
  if (fault) return { ...identity, accepted: false, ...fault, message: describeProblems(fault.problems) };
  const accepted = { ...identity, accepted: true, problems: [] };
  if (config && 'endpoint' in config && config.unavailable === SUSPENDED) {
    return { ...accepted, reason: 'Suspended', message: 'It is suspended. Unset spec.suspend to use it.' };
  }
  return { ...accepted, reason: 'Accepted', message: 'It is valid.', warning };
}
