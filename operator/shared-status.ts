/** Sums up what several namespaces found of one shared resource. */
import type { UpstreamStatus } from '../api/pod-status.ts';
import { counted } from '../base/counted.ts';
import { conditionsOf, type Finding } from './conditions.ts';
import { conditionOf, type Resource, type Status } from './kinds.ts';
import { isTransient } from './pacing.ts';
import { toolHistoryOf } from './tool-status.ts';

/** The status that the resource would have if it were the namespace's own, and what the pods there say of it. */
export interface LocalView {
  status: Status;
  reports: UpstreamStatus[];
}

export interface NamespaceView {
  namespace: string;
  view: LocalView | keyof typeof WITHOUT_VIEW;
}

const WITHOUT_VIEW = {
  pending: { status: 'False', reason: 'Loading', message: 'The operator has not published this generation there yet.' },
  unreadable: {
    status: 'Unknown',
    reason: 'NamespaceUnreadable',
    message: "The operator cannot watch that namespace, so it stores nothing there. Read the operator's log.",
  },
} satisfies Record<string, Finding>;

const WITHOUT_WARNING = new Set(['Accepted', 'Loaded', 'Connected']);

/** The first of `views` is that of the resource's own namespace. */
export function sharedStatusOf(
  { kind, metadata, status: previous }: Resource,
  views: NamespaceView[],
  now: string,
): Status {
  const known = views.flatMap(({ view }) => (typeof view === 'string' ? [] : view));
  // An operator that has just taken over knows less than the status does.
  if (previous && previous.observedGeneration === metadata.generation && views.some(({ view }) => view === 'pending')) {
    return previous;
  }

  const readiness = views.map(({ namespace, view }) => ({
    namespace,
    ...(typeof view === 'string' ? WITHOUT_VIEW[view] : conditionOf(view.status, 'Ready')!),
  }));
  const acceptance = known.map(({ status }) => conditionOf(status, 'Accepted')!);
  const accepted = acceptance[0]!.status === 'True' ? leastWarned(acceptance) : acceptance[0]!;
  const ready = accepted.status === 'True' ? summedReadiness(readiness) : accepted;
  const toolCounts = known.flatMap(({ status }) => status.toolCount ?? []);
  const reports = known.flatMap((view) => view.reports);
  return {
    ...conditionsOf({ accepted, ready }, metadata.generation, previous, now),
    namespaces: readiness.map(({ namespace, status, reason }) => ({ name: namespace, ready: status, reason })),
    ...(toolCounts.length > 0 && { toolCount: Math.min(...toolCounts) }),
    ...(kind === 'McpUpstream' && toolHistoryOf(reports, previous, now)),
  };
}

/** A namespace with no pool has nobody to ask, so it counts neither way. */
function summedReadiness(findings: Array<Finding & { namespace: string }>): Finding {
  const asked = findings.filter(({ reason }) => reason !== 'NoPoolPods');
  if (asked.length === 0) return findings[0]!;
  const unready = asked.filter(({ status }) => status !== 'True');
  const aside = asked.length < findings.length ? `, not counting ${findings.length - asked.length} with no pool` : '';
  const tally = `It is ready in ${asked.length - unready.length} of ${counted(asked.length, 'namespace')}${aside}.`;
  const [worst] = unready.toSorted((a, b) => severityOf(b) - severityOf(a));
  if (worst) return { ...worst, message: `${tally} In ${worst.namespace}: ${worst.message}` };
  const best = leastWarned(asked);
  return { ...best, message: WITHOUT_WARNING.has(best.reason) ? tally : `${tally} ${best.message}` };
}

function severityOf({ status, reason }: Finding): number {
  if (isTransient(reason)) return 0;
  return status === 'False' ? 2 : 1;
}

/** A guardrail may well name what only some teams have, so a warning is shown only if every namespace has one. */
function leastWarned(findings: Finding[]): Finding {
  return findings.find(({ reason }) => WITHOUT_WARNING.has(reason)) ?? findings[0]!;
}
