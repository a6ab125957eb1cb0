/** Judges one recorded call under the new files. */
import type { Caller } from '../../api/caller.ts';
import { isOperation, TRAITS, type Read } from '../../api/operations.ts';
import { callerNamed } from '../../runtime/auth/service-accounts.ts';
import { isRead } from '../../runtime/catalog/effect.ts';
import { Names } from '../../runtime/catalog/names.ts';
import type { Coverage } from '../../runtime/gate/coverage.ts';
import type { Allowed, Question, Verdict } from '../../runtime/gate/question.ts';
import { kindsOf } from '../../runtime/gate/tool-names.ts';
import type { CallLine, RecordedCall } from './audit-log.ts';
import { MissingFacts } from './missing.ts';
import type { OfflineGate } from './offline-gate.ts';
import { SimulatedStore } from './simulated-store.ts';

/** `quota` is a call that is allowed, but for which a quota has no room. */
export type Decision = 'allow' | 'ask' | 'quota' | 'deny' | 'error';

/** `cause` says which policy decides, or else what the log lacks. */
export interface Rejudged {
  decision: Decision | undefined;
  cause: string;
  verdict?: Allowed;
}

/** Undefined for a call that was refused before any policy could have a say. */
export function recordedDecision({ decision, outcome, asked_by }: CallLine): Decision | undefined {
  if (decision === 'allow') return outcome === 'quota_exceeded' ? 'quota' : asked_by ? 'ask' : 'allow';
  if (decision === 'error') return 'error';
  return decision === 'deny' || decision === 'hidden' ? 'deny' : undefined;
}

/** What becomes of a call for which its quotas have room. */
export function withRoom(verdict: Allowed): Rejudged {
  const policy = verdict.asks?.[0]!.policy ?? verdict.policy;
  return {
    decision: verdict.asks ? 'ask' : 'allow',
    cause: policy === undefined ? 'no policy' : `policy "${policy}"`,
    verdict,
  };
}

export class Rejudge {
  readonly store = new SimulatedStore();
  readonly #gate: OfflineGate;
  readonly #missing: MissingFacts;
  /** The log has the name of a hidden server as the script spelt it. */
  readonly #servers: Names<string>;

  constructor(gate: OfflineGate) {
    this.#gate = gate;
    this.#missing = new MissingFacts(gate.snapshot, gate.servers?.keys() ?? []);
    this.#servers = new Names(
      gate.snapshot.upstreams.map(({ name }) => name),
      (name) => name,
    );
  }

  /** Calls must come in the order in which they were made, since each adds to what the next is judged by. */
  judge(call: RecordedCall): Rejudged {
    const { line } = call;
    const server = this.#servers.find(line.server, false);
    if (server === undefined) return { decision: 'deny', cause: 'there is no such upstream' };
    const nowMs = Date.parse(line.time) - (line.duration_ms ?? 0);
    const caller = callerOf(call);
    const coverage = this.#gate.rules.for(caller).to(server)!;
    const unknown = this.#missing.forLists(call, server);

    // Where the log does not say whether the tool reads, both are tried.
    const [judged, other = judged] = unknown
      ? [cannotJudge(unknown)]
      : kindsOf(line.read_only ?? (line.operation ? true : undefined)).map((readOnly) =>
          this.#judgeAs(call, readOnly, caller, coverage, nowMs),
        );
    const result =
      judged!.decision === other!.decision
        ? judged!
        : cannotJudge('whether the tool only reads is not known; add --connect');
    this.#remember(call, result, coverage, nowMs);
    return result;
  }

  #judgeAs(call: RecordedCall, readOnlyHint: boolean, caller: Caller, coverage: Coverage, nowMs: number): Rejudged {
    const { line, request } = call;
    const server = coverage.upstream.name;
    const listed = this.#gate.servers?.get(server);
    if (listed?.unavailable !== undefined && listed.tools.length === 0)
      return cannotJudge('its upstream cannot be reached');
    const annotations = listed ? undefined : { readOnlyHint };
    const read = readOf(line);
    if (read?.target?.endsWith('...')) return cannotJudge('the log does not have the whole of its URI');
    if (!read) {
      const tool = this.#gate.offered(server, line.tool, annotations);
      if (!tool) return { decision: 'deny', cause: 'the upstream has no such tool' };
      // This spares the gate its search for similar names.
      if (!coverage.showsTool(line.via, line.tool, isRead(tool)))
        return hiddenBy(coverage.deniedBy(coverage.factsOf(line.tool, isRead(tool))));
    }

    const needs = this.#missing.needsOf(coverage);
    const argumentsJson =
      needs.arguments.length === 0 || (read && read.operation !== 'prompts/get') ? '{}' : call.arguments();
    const isListing = read !== undefined && TRAITS[read.operation].listedBy !== undefined;
    const unknown = isListing ? undefined : this.#missing.forRego(call, needs, argumentsJson);
    if (unknown) return cannotJudge(unknown);

    const question: Question = {
      caller,
      via: line.via,
      server,
      tool: line.tool,
      read,
      exact: true,
      skipsSchema: true,
      argumentsJson: argumentsJson!,
      executionId: line.execution_id,
      calls: request.calls,
      labels: { execution: request.labels, caller: this.store.labelsOf(caller.subject, nowMs) },
    };
    return this.#summed(this.#gate.judge(question, annotations, nowMs), line, nowMs);
  }

  #summed(verdict: Verdict, { caller, outcome }: CallLine, nowMs: number): Rejudged {
    if (!verdict.allowed) {
      if (verdict.decision === 'hidden') return hiddenBy(undefined);
      const cause = verdict.policy === undefined ? verdict.failure.code : `policy "${verdict.policy}"`;
      return { decision: verdict.decision === 'error' ? 'error' : 'deny', cause };
    }
    const usedUp = verdict.quotas && meetsQuota(outcome) && this.store.usedUp(caller, verdict.quotas, nowMs);
    if (usedUp) return { decision: 'quota', cause: `policy "${usedUp.policy}"`, verdict };
    return withRoom(verdict);
  }

  /** A call that needs approval is taken to get it, and one that cannot be judged to go as it went. */
  #remember({ line, request }: RecordedCall, { decision, verdict }: Rejudged, coverage: Coverage, nowMs: number): void {
    if (decision === undefined ? line.decision !== 'allow' : !verdict) return;
    const counts = (request.calls[coverage.upstream.name] ??= Object.create(null) as Record<string, number>);
    counts[line.tool] = (counts[line.tool] ?? 0) + 1;
    if (decision === 'quota' || wentNowhere(line)) return;

    if (verdict?.quotas && meetsQuota(line.outcome)) this.store.use(line.caller, verdict.quotas, nowMs);
    const { labels } = coverage.factsOf(line.tool, false);
    if (labels.length === 0) return;
    this.store.addLabels(line.caller, labels, nowMs);
    request.labels = [...new Set([...request.labels, ...labels.map(({ name }) => name)])];
  }
}

/** It was allowed, and yet was neither sent nor answered, for a reason that the new files do not change. */
function wentNowhere({ decision, ran, outcome }: CallLine): boolean {
  return decision === 'allow' && ran === 'no' && outcome !== 'replayed' && outcome !== 'quota_exceeded';
}

/** A call that was held, or answered from a journal, has another line for the time that it was sent. */
function meetsQuota(outcome: string | undefined): boolean {
  return outcome !== 'held' && outcome !== 'replayed';
}

function callerOf({ line, request: { groups, claims = {} } }: RecordedCall): Caller {
  return { subject: line.caller, groups: groups ?? callerNamed(line.caller).groups, claims };
}

function readOf({ operation, tool, target }: CallLine): Read | undefined {
  return operation !== undefined && isOperation(tool)
    ? { operation: tool, target: TRAITS[tool].target && (target ?? '') }
    : undefined;
}

function cannotJudge(cause: string): Rejudged {
  return { decision: undefined, cause };
}

function hiddenBy(policy: string | undefined): Rejudged {
  return { decision: 'deny', cause: policy === undefined ? 'no grant' : `policy "${policy}"` };
}
