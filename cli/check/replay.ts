/** `--replay`: judges the calls of an audit log under the new files, and says what would change. */
import { createReadStream } from 'node:fs';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { isEnforced, readsCallerLabels, type Snapshot } from '../../api/snapshot.ts';
import { inColumns } from '../../base/columns.ts';
import { counted } from '../../base/counted.ts';
import { messageOf } from '../../base/thrown.ts';
import type { ServerEntry } from '../../runtime/catalog/catalog.ts';
import { AuditLog, type CallLine, type LogListener, type RecordedCall } from './audit-log.ts';
import type { Report } from './notation.ts';
import { OfflineGate } from './offline-gate.ts';
import { QuotaRaces } from './quota-races.ts';
import { recordedDecision, Rejudge, withRoom, type Decision, type Rejudged } from './rejudge.ts';

/** A script can invent names without end. */
const MAX_ROWS = 10_000;
/** Calls are logged as they end, so their times are never quite in order. */
const MAX_DISORDER_MS = 15 * 60_000;

/** Calls, counted by what is said of them. */
class Table {
  total = 0;
  readonly #head: string[];
  readonly #counts = new Map<string, number>();

  constructor(...head: string[]) {
    this.#head = head;
  }

  /** Gives the call's row. */
  add(caller: string, tool: string, ...more: string[]): string {
    let key = JSON.stringify([caller, tool, ...more]);
    if (this.#counts.size >= MAX_ROWS && !this.#counts.has(key))
      key = JSON.stringify(['(others)', '(others)', ...more]);
    this.#counts.set(key, (this.#counts.get(key) ?? 0) + 1);
    this.total++;
    return key;
  }

  remove(row: string): void {
    this.#counts.set(row, this.#counts.get(row)! - 1);
    this.total--;
  }

  lines(title: string): string[] {
    if (this.total === 0) return [];
    const body = [...this.#counts.keys()]
      .filter((key) => this.#counts.get(key))
      .sort()
      .map((key) => [String(this.#counts.get(key)), ...(JSON.parse(key) as string[])]);
    return [title, ...inColumns([['CALLS', 'CALLER', 'TOOL', ...this.#head], ...body]).map((row) => `  ${row}`)];
  }
}

class Replay implements LogListener {
  readonly changes = new Table('WAS', 'WOULD BE', 'BECAUSE OF');
  readonly unjudged = new Table('CAUSE');
  calls = 0;
  /** Those that were refused before policy had a say. */
  skipped = 0;
  errors = 0;
  isOutOfOrder = false;
  readonly #rejudge: Rejudge;
  readonly #races = new QuotaRaces();
  #latestMs = 0;

  constructor(gate: OfflineGate) {
    this.#rejudge = new Rejudge(gate);
  }

  onLabelsCleared(subject: string, labels: string[]): void {
    this.#rejudge.store.clearLabels(subject, labels);
  }

  onCall(call: RecordedCall): void {
    const { line } = call;
    const was = recordedDecision(line);
    if (!was) {
      this.skipped++;
      return;
    }
    const timeMs = Date.parse(line.time);
    this.isOutOfOrder ||= timeMs < this.#latestMs - MAX_DISORDER_MS;
    this.#latestMs = Math.max(this.#latestMs, timeMs);

    const { decision, cause, verdict } = this.#afterRace(this.#rejudge.judge(call), line, was);
    // It has another line for the time that it was sent, and counts here only as history.
    if (line.outcome === 'replayed') return;
    this.calls++;
    if (decision === 'error') this.errors++;
    const tool = `${line.server}/${line.tool}`;
    if (decision === undefined) this.unjudged.add(line.caller, tool, cause);
    else if (decision !== was) {
      const row = this.changes.add(line.caller, tool, line.decision === 'hidden' ? 'hidden' : was, decision, cause);
      if (was === 'quota' && verdict?.quotas) this.#races.lend(line, verdict.quotas, row);
    }
  }

  #afterRace(judged: Rejudged, line: CallLine, was: Decision): Rejudged {
    const { decision, verdict } = judged;
    if (decision !== 'quota' || (was !== 'allow' && was !== 'ask')) return judged;
    const row = this.#races.takeBack(line, verdict!.quotas!);
    if (row === undefined) return judged;
    this.changes.remove(row);
    return withRoom(verdict!);
  }
}

/** With `strict`, it fails unless every call is judged as it was. */
export async function runReplay(
  snapshot: Snapshot,
  servers: ServerEntry[] | undefined,
  path: string,
  strict: boolean,
): Promise<Report> {
  const replay = new Replay(new OfflineGate({ ...snapshot, policies: snapshot.policies.filter(isEnforced) }, servers));
  const log = new AuditLog(replay);
  try {
    await log.read(open(path).setEncoding('utf8'));
  } catch (cause) {
    throw new Error(`${path}: ${messageOf(cause)}`, { cause });
  }
  const { calls, changes, unjudged, errors } = replay;
  const lines = [
    ...changes.lines('Would change:'),
    ...unjudged.lines('Cannot be judged:'),
    ...notesOn(snapshot, replay, log),
  ];
  if (calls === 0)
    return {
      passed: false,
      lines: [...lines, `Failed: ${path} has no audit line, in UTF-8, of a call that policy judged.`],
    };

  lines.push(
    `Replayed ${counted(calls, 'call')}: ${changes.total.toLocaleString('en')} would change, and ${unjudged.total.toLocaleString('en')} cannot be judged.`,
  );
  if (errors > 0)
    return {
      passed: false,
      lines: [...lines, `Failed: the Rego did not come to a decision on ${counted(errors, 'call')}.`],
    };
  const passed = !strict || changes.total + unjudged.total + log.damagedLines === 0;
  return { passed, lines: passed ? lines : [...lines, 'Failed: --strict expects every call to be judged as it was.'] };
}

function open(path: string): Readable {
  if (path === '-') return process.stdin;
  const file = createReadStream(path);
  // An error of either stream is thrown where the last one is read.
  return path.endsWith('.gz') ? pipeline(file, createGunzip(), () => {}) : file;
}

function notesOn({ policies }: Snapshot, { skipped, isOutOfOrder }: Replay, { damagedLines }: AuditLog): string[] {
  const remembers = policies.some((policy) => isEnforced(policy) && (policy.quotas ?? readsCallerLabels(policy)));
  const notes = [
    ...policies
      .filter((policy) => !isEnforced(policy))
      .map(
        ({ name }) =>
          `Policy "${name}" is in audit mode, and so changes nothing. Take out its mode to see what it would change.`,
      ),
    remembers &&
      'Labels and quotas are worked out from this log alone, so what callers did before it starts does not count.',
    remembers &&
      isOutOfOrder &&
      'The log is not in order of time, so labels and quotas may be wrong. Sort its lines by time.',
    skipped > 0 && `${counted(skipped, 'call')} had been refused for arguments, limits or load, and not by policy.`,
    damagedLines > 0 && `${counted(damagedLines, 'audit line')} could not be read.`,
  ];
  return notes.flatMap((note) => (note ? `note: ${note}` : []));
}
