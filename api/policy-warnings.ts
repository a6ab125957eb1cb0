/** What in a valid policy is unlikely to do what was meant. */
import { isWild, matcher } from '../base/pattern.ts';
import { TRAITS } from './operations.ts';
import type { RenderedPolicy } from './render-policy.ts';
import type { PolicyConfig } from './snapshot.ts';
import { IS_WRITE, LABEL, toolMatcher, type ToolFacts } from './tool-patterns.ts';

export interface Warning {
  reason: string;
  message: string;
  /** The field of the spec that it is about. */
  field?: string;
}

const MAX_NAMED = 10;
const SERVICE_ACCOUNT = 'system:serviceaccount:';
/** The subjects that only ever show a token. */
const MACHINES = ['key:', SERVICE_ACCOUNT, 'group:system:serviceaccounts'];

/** What a policy stands among. */
interface Surroundings {
  /** The names of all that there are. */
  upstreams: string[];
  /** All that the upstreams give. */
  labels: string[];
  /** `--caller` names the only caller, and the server's owner signs in as it, whatever kind of subject it is. */
  hasLocalCaller?: boolean;
}

export function warningsOf(
  { config, lacksAllowList, labelNames = [] }: RenderedPolicy,
  { upstreams, labels, hasLocalCaller }: Surroundings,
): Warning[] {
  return [
    ...(lacksAllowList ? [NO_ALLOW_LIST] : []),
    ...config.subjects.flatMap(impossibleSubject),
    ...absentUpstreams(config, upstreams),
    ...absentLabels(config, labels),
    ...absentInRego(labelNames, labels),
    ...(hasLocalCaller ? [] : noApprover(config)),
  ];
}

/** A status has room for one reason, and the first gives it. */
export function summed(warnings: Array<Warning | undefined>): Warning | undefined {
  const given = warnings.filter((warning) => warning !== undefined);
  return given[0] && { ...given[0], message: given.map(({ message }) => message).join(' ') };
}

/** The patterns of a policy's lists that match none of `tools`, which are all those of the upstreams that it covers. */
export function unmatchedTools(policy: PolicyConfig, tools: ToolFacts[]): string | undefined {
  const withReads = [...tools, ...Object.keys(TRAITS).map((name) => ({ name, readOnly: true, labels: [] }))];
  const { deny, ...terms } = restrictionsOf(policy);
  const lists = [
    ['deny', deny, tools] as const,
    ['allow', policy.allow ?? [], tools] as const,
    ...Object.entries(terms).map(([list, patterns]) => [list, patterns, withReads] as const),
  ];
  const sentences = lists.flatMap(([list, patterns, candidates]) => {
    const dead = patterns.filter((pattern) => canBeMisspelt(pattern) && !candidates.some(toolMatcher([pattern])));
    return dead.length > 0 ? `In ${list}, no tool of its upstreams matches ${either(dead)}.` : [];
  });
  return sentences.join(' ') || undefined;
}

/** The patterns of tools in each field that restricts. */
export function restrictionsOf({
  deny,
  approval,
  quotas = [],
  mask = [],
}: PolicyConfig): Record<'deny' | 'approval.tools' | 'quotas' | 'mask', string[]> {
  const toolsOf = (entries: Array<{ tools: string[] }>): string[] => entries.flatMap(({ tools }) => tools);
  return { deny, 'approval.tools': approval?.tools ?? [], quotas: toolsOf(quotas), mask: toolsOf(mask) };
}

/** Those that grant, and those that restrict. */
export function toolPatternsOf(policy: PolicyConfig): string[] {
  return [policy.allow ?? [], ...Object.values(restrictionsOf(policy))].flat();
}

/** `is:read` can be dead all the same, where a server marks none of its tools as a read. */
function canBeMisspelt(pattern: string): boolean {
  return pattern !== '*' && pattern !== IS_WRITE;
}

const NO_ALLOW_LIST: Warning = {
  reason: 'NoAllowList',
  field: 'rego',
  message:
    'It grants nothing, since only an allow list grants. Add allow: ["*"] to grant what its Rego allows, or ' +
    'allow: [] if it is only meant to narrow other policies.',
};

/** Kubernetes names a ServiceAccount by its namespace and its own name, in lower case. */
function impossibleSubject(pattern: string): Warning[] {
  if (!pattern.startsWith(SERVICE_ACCOUNT)) return [];
  const account = pattern.slice(SERVICE_ACCOUNT.length);
  if (/^[a-z\d*-]+:[a-z\d*.-]+$/.test(account) || /^[a-z\d-]*\*[a-z\d*.-]*$/.test(account)) return [];
  const advice = /^[a-z\d-]+$/.test(account)
    ? `For every ServiceAccount of that namespace, write "${pattern}:*".`
    : `Write ${SERVICE_ACCOUNT}NAMESPACE:NAME, in lower case.`;
  const message = `No caller can match the subject ${either([pattern])}. ${advice}`;
  return [{ reason: 'UnmatchedPattern', field: 'subjects', message }];
}

function absentUpstreams(policy: PolicyConfig, upstreams: string[]): Warning[] {
  const absent = unmatched(policy.upstreams, upstreams);
  if (absent.length === 0) return [];
  const message = `There is no upstream ${absent.some(isWild) ? 'that matches' : 'named'} ${either(absent)}.`;
  return [{ reason: 'UpstreamNotFound', field: 'upstreams', message }];
}

/** Unlike a tool's name, a label can be checked without asking any server. */
function absentLabels(policy: PolicyConfig, labels: string[]): Warning[] {
  const patterns = toolPatternsOf(policy).filter((pattern) => pattern.startsWith(LABEL));
  const absent = unmatched(
    [...new Set(patterns)],
    labels.map((label) => LABEL + label),
  );
  return absent.length > 0
    ? [{ reason: 'UnmatchedPattern', message: `No upstream gives a label that matches ${either(absent)}.` }]
    : [];
}

function absentInRego(named: string[], labels: string[]): Warning[] {
  const absent = [...new Set(named)].filter((name) => !labels.includes(name));
  if (absent.length === 0) return [];
  const message = `The Rego tests for a label that no upstream gives: ${either(absent)}.`;
  return [{ reason: 'UnmatchedPattern', field: 'rego', message }];
}

function noApprover({ approval, subjects }: PolicyConfig): Warning[] {
  if (!approval?.approvers.every((name) => name === 'self')) return [];
  const machines = subjects.filter((pattern) => MACHINES.some((prefix) => pattern.startsWith(prefix)));
  if (machines.length === 0) return [];
  const message =
    `Nobody can approve a call of ${either(machines)}: the only approver is self, and an API key or a ServiceAccount ` +
    'cannot sign in as a person. Name someone else in approval.approvers.';
  return [{ reason: 'NoApprover', field: 'approval', message }];
}

/** A lone `*` cannot be misspelt. */
function unmatched(patterns: string[], names: string[]): string[] {
  return patterns.filter((pattern) => pattern !== '*' && !names.some(matcher([pattern])));
}

export function either(patterns: string[]): string {
  const named = patterns.slice(0, MAX_NAMED).map((pattern) => JSON.stringify(pattern));
  return [...named, ...(patterns.length > MAX_NAMED ? [`${patterns.length - MAX_NAMED} more`] : [])].join(' or ');
}
