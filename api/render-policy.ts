import { z } from 'zod';
import { digest } from '../base/digest.ts';
import { parseDuration } from '../base/duration.ts';
import type { Limits } from './limits.ts';
import { OFFERINGS } from './operations.ts';
import { dataOf, type ConfigMapLike } from './policy-data.ts';
import { describeProblems, type Problem } from './problem.ts';
import type { RegoCompiler } from './rego/compiler.ts';
import type { OptionalInput } from './rego/input.ts';
import { policyScope, policySpec, type PolicySpec } from './policy-spec.ts';
import { grantsBesideTools, type Approval, type PolicyConfig, type Snapshot } from './snapshot.ts';
import { isSelector } from './tool-patterns.ts';

export const EVERYTHING = { subjects: ['*'], upstreams: ['*'] };

export interface RenderedPolicy {
  config: PolicyConfig;
  modules?: Snapshot['modules'];
  /** Its Rego has an `allow` rule, which its author may take for a grant. */
  lacksAllowList?: boolean;
  /** What its Rego can reach without naming it. */
  reaches?: OptionalInput[];
  /** Its Rego can tell a read from a write. */
  asksIfRead?: boolean;
  /** The labels that its Rego tests for by name. */
  labelNames?: string[];
  fault?: { reason: string; problems: Problem[] };
}

type Identity = Pick<PolicyConfig, 'name' | 'generation'>;

export async function renderPolicy(
  identity: Identity,
  spec: PolicySpec,
  compiler: RegoCompiler,
  configMaps: ConfigMapLike[] = [],
): Promise<RenderedPolicy> {
  const config = configOf(identity, spec);
  const { dataFrom = [] } = spec;
  const dataNames = dataFrom.map(({ name }) => name);
  const compiled = spec.rego === undefined ? undefined : await compiler.compile(spec.rego, dataNames);
  if (compiled && 'errors' in compiled) {
    const problems = compiled.errors.map((error) => ({ ...error, path: ['spec', 'rego'] }));
    return invalidPolicy(identity, spec, compiled.reason, problems);
  }
  if (spec.approval && !spec.approval.tools && !compiled?.hasAsk) {
    return invalidPolicy(identity, spec, 'InvalidSpec', [ASKS_NOTHING]);
  }
  if (!compiled) return { config };

  const { wasm, reaches, asksIfRead, labelNames, ...rego } = compiled;
  const modules = { [rego.module]: wasm };
  if (dataFrom.length > 0) {
    const data = await dataOf(dataFrom, configMaps);
    if ('problems' in data) return invalidPolicy(identity, spec, data.reason, data.problems);
    rego.data = digest(data);
    modules[rego.data] = data;
  }
  if (rego.hasAsk) config.approval ??= approvalOf({});
  const lacksAllowList = rego.hasAllow && spec.allow === undefined && !grantsBesideTools(config);
  // To a pod of 0.1.0, an `allow` rule with no list beside it grants every tool.
  const allow = lacksAllowList ? [] : spec.allow;
  return { config: { ...config, allow, rego }, modules, lacksAllowList, reaches, asksIfRead, labelNames };
}

const ASKS_NOTHING: Problem = { path: ['spec', 'approval'], message: 'needs tools, or an ask rule in the Rego' };

/** A field that is not used is left out, so that a pod which does not know it can still read the policy. */
function configOf(identity: Identity, spec: PolicySpec): PolicyConfig {
  const { subjects, upstreams, allow, deny, approval, quotas, mask } = spec;
  const config: PolicyConfig = {
    ...identity,
    subjects,
    upstreams,
    ...modeOf(spec),
    allow,
    deny,
    limits: limitsOf(spec),
  };
  for (const offering of OFFERINGS) if (spec[offering]?.length) config[offering] = spec[offering];
  if (allow?.some(isSelector) || deny.some(isSelector)) config.hasSelectors = true;
  if (approval) config.approval = approvalOf(approval);
  if (quotas?.length) config.quotas = quotas.map(({ per, ...quota }) => ({ ...quota, perMs: parseDuration(per)! }));
  if (mask?.length) config.mask = mask.map((one) => ({ detect: [], fields: [], patterns: [], ...one }));
  return config;
}

function approvalOf({
  tools = [],
  approvers = ['self'],
  expires = '24h',
}: NonNullable<PolicySpec['approval']>): Approval {
  return { tools, approvers, expiresMs: parseDuration(expires)! };
}

/** Once there are labels, Rego that can reach them is taken to read them. */
export function withLabelsInReach({ config, reaches }: RenderedPolicy): PolicyConfig {
  return config.rego && reaches?.length ? { ...config, rego: { ...config.rego, uses: reaches } } : config;
}

/** A Rego file covers every caller and upstream. It has no place for a list, so its `allow` rule grants. */
export async function renderRegoFile(name: string, rego: string, compiler: RegoCompiler): Promise<RenderedPolicy> {
  const { lacksAllowList, ...policy } = await renderPolicy({ name }, { ...EVERYTHING, deny: [], rego }, compiler);
  return lacksAllowList ? { ...policy, config: { ...policy.config, allow: ['*'] } } : policy;
}

/**
 * A policy that denies what `spec` covers, or everything if that cannot be read. It keeps the limits that can be read,
 * since they also hold for its callers' other upstreams. One in audit mode still stops nothing.
 */
export function invalidPolicy(identity: Identity, spec: unknown, reason: string, problems: Problem[]): RenderedPolicy {
  const scope = policyScope.safeParse(spec).data ?? EVERYTHING;
  const limits = limitsOf(z.object({ limits: policySpec.shape.limits }).safeParse(spec).data ?? {});
  const config = { ...identity, ...scope, ...modeOf(spec), deny: [], limits, invalid: describeProblems(problems) };
  return { config, fault: { reason, problems } };
}

export function modeOf(spec: unknown): Pick<PolicyConfig, 'mode'> {
  return z.object({ mode: z.literal('audit') }).safeParse(spec).data ?? {};
}

function limitsOf({ limits }: Pick<PolicySpec, 'limits'>): Partial<Limits> {
  const { timeout, ...others } = limits ?? {};
  return timeout === undefined ? others : { ...others, timeoutMs: parseDuration(timeout) };
}
