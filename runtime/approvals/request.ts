/** A request for approval, and the rules on who may see and decide it. */
import type { Caller } from '../../api/caller.ts';
import type { ToolLabel } from '../../api/snapshot.ts';
import { clip } from '../../base/clip.ts';
import { subjectMatcher } from '../gate/access.ts';
import type { Ask } from '../gate/question.ts';
import type { Plan } from './plan.ts';

/** Rego may give each call of a plan a reason of its own. */
const MAX_REASONS = 20;
const MAX_REASON_LENGTH = 1000;

export interface Draft {
  caller: Caller;
  /** The execution or proxied call that was held. */
  executionId: string;
  /** Those of all the plan's calls. A policy may repeat. */
  asks: Ask[];
  plan: Plan;
  /** For a script whose plan differs at each run: what is the same each time. */
  likeness?: string;
  /** Of all that the caller had read, any of which may be in the plan or the reasons. */
  labels?: ToolLabel[];
}

export interface Decider {
  caller: Caller;
  /**
   * In person in the console, with a bearer token, or by an elicitation of a client over HTTP or on stdio. `none` has
   * shown nothing, on a server with no authentication, and so may be the model.
   */
  via: 'person' | 'token' | 'client' | 'stdio' | 'none';
}

export interface Decision {
  decision: 'approve' | 'deny';
  subject: string;
  via: Decider['via'];
  /** The policies that this decider spoke for. */
  policies: string[];
  note?: string;
  at: number;
}

/** A request that was approved stays so after it has expired, though nothing more of it can be claimed. */
export const STATUSES = ['pending', 'approved', 'denied', 'expired'] as const;

export type Status = (typeof STATUSES)[number];

/** All but the plan, which may be large. Times are in milliseconds since 1970. */
export interface ApprovalRequest {
  id: string;
  subject: string;
  executionId: string;
  status: Status;
  createdAt: number;
  expiresAt: number;
  /** One for each policy. */
  asks: Ask[];
  /** Oldest first, so a denial is the last. */
  decisions: Decision[];
  complete: boolean;
  callCount: number;
  planBytes: number;
  likeness?: string;
  labels?: ToolLabel[];
  /** The plan's first few tools, in the order of their first calls. */
  tools: { server: string; tool: string; count: number }[];
}

/** Whether the request was put to those whom these policies ask now. If not, its approval does not cover the call. */
export function covers(request: ApprovalRequest, asks: Ask[]): boolean {
  return asks.every(({ policy, approvers }) =>
    request.asks.some((asked) => asked.policy === policy && asked.approvers.every((name) => approvers.includes(name))),
  );
}

/** One ask for each policy, with the reasons of all its calls. */
export function mergeAsks(asks: Ask[]): Ask[] {
  const merged = new Map<string, { ask: Ask; reasons: Set<string> }>();
  for (const ask of asks) {
    const reasons = merged.get(ask.policy)?.reasons ?? new Set();
    for (const reason of ask.reasons) reasons.add(reason);
    merged.set(ask.policy, { ask, reasons });
  }
  return Array.from(merged.values(), ({ ask, reasons: all }) => {
    const reasons = [...all].slice(0, MAX_REASONS).map((reason) => clip(reason, MAX_REASON_LENGTH));
    if (all.size > MAX_REASONS) reasons.push(`and ${all.size - MAX_REASONS} more`);
    return { ...ask, reasons };
  }).sort((a, b) => (a.policy < b.policy ? -1 : 1));
}

/** The patterns of subjects and groups among approvers. */
export function namedIn(approvers: string[]): string[] {
  return approvers.filter((name) => name !== 'self' && name !== 'client');
}

/** Whether the decider may answer for this policy, on a request of `subject`. */
export function speaksFor({ caller, via }: Decider, { approvers }: Ask, subject: string): boolean {
  const isOwn = caller.subject === subject;
  const isNamed = subjectMatcher(namedIn(approvers))(caller);
  // Whoever may answer a client's prompt may also answer in person, since many clients cannot prompt.
  const takesCaller = approvers.includes('self') || approvers.includes('client');
  switch (via) {
    case 'person':
      return isNamed || (isOwn && takesCaller);
    case 'token':
      return isNamed && !isOwn;
    case 'stdio':
      return isOwn && takesCaller;
    case 'client':
      return isOwn && approvers.includes('client');
    case 'none':
      return false;
  }
}

/** The asks that nobody has approved yet. */
export function openAsks({ asks, decisions }: Pick<ApprovalRequest, 'asks' | 'decisions'>): Ask[] {
  const approvals = decisions.filter(({ decision }) => decision === 'approve');
  return asks.filter(({ policy }) => !approvals.some(({ policies }) => policies.includes(policy)));
}

/** A request is seen by its own subject and by its approvers, and by nobody else. */
export function maySee(decider: Decider, { subject, asks }: ApprovalRequest): boolean {
  return decider.caller.subject === subject || asks.some((ask) => speaksFor(decider, ask, subject));
}

/** Why someone who can see a pending request cannot decide it. */
export function whyNotAwaited({ caller, via }: Decider, request: ApprovalRequest): string {
  if (via === 'none') return 'To decide, use the secret link that codemode printed when it started.';
  if (via === 'token' && caller.subject === request.subject) {
    return 'A token never decides a request of its own subject, since a model may hold it. A person has to, in the console. An API key or a ServiceAccount cannot sign in there, so its policy must name someone else in approval.approvers.';
  }
  return `It waits for ${openAsks(request).map(approversText).join(', and for ')}.`;
}

export function approversText({ approvers }: Ask): string {
  const words: Record<string, string> = { self: 'the caller in person', client: 'the caller at their client' };
  return approvers.map((name) => (Object.hasOwn(words, name) ? words[name] : name)).join(' or ');
}
