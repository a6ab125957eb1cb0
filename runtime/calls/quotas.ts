/**
 * Quotas are exact on all replicas: each call is a row, which is added under one lock and by one clock. The rows of a
 * quota are numbered without gaps, so nothing is counted: there is room unless the call `max` back is still in the window.
 */
import { randomUUID } from 'node:crypto';
import type { Failure } from '../../api/failure.ts';
import type { Quota } from '../../api/snapshot.ts';
import { printDuration } from '../../base/duration.ts';
import { StoreUnavailable } from '../store/errors.ts';
import { NOW, raw, sql, type Queries, type Statement } from '../store/sql.ts';
import type { Store } from '../store/store.ts';
import type { TermEvents } from '../telemetry/term-events.ts';
import { NOT_SENT } from './failures.ts';
import type { CallGroup } from './group.ts';

/** No server has this name. */
const LINE = ' quotas';

/** One call's place in each of its quotas. */
export interface QuotaUse {
  /** For a call that certainly was not sent. It never rejects. */
  giveBack(): Promise<void>;
}

interface Full {
  quota: Quota;
  /** When it has room again, and how long that is from now, by the database's clock. */
  roomAt: number;
  waitMs: number;
}

export class Quotas {
  readonly #store: Store;
  readonly #metrics: TermEvents;

  constructor(store: Store, metrics: TermEvents) {
    this.#store = store;
    this.#metrics = metrics;
  }

  /** Takes a place in all of the quotas, or in none. A group's calls get theirs in the order in which they ask. */
  async take(quotas: Quota[], group: CallGroup, isEnforced = true): Promise<QuotaUse | Failure> {
    const { subject } = group.caller;
    const turn = group.takeTurn(LINE);
    try {
      await turn.reached;
      if (group.isClosed) return NOT_SENT;
      const call = randomUUID();
      const full = await addUse(this.#store, subject, quotas, call);
      if (!full) return { giveBack: () => this.#giveBack(subject, quotas, call) };
      if (isEnforced) this.#metrics.quotaRefusals.add(full.quota.policy);
      return exceeded(full);
    } catch (error) {
      if (!(error instanceof StoreUnavailable)) throw error;
      const message = `Policy "${quotas[0]!.policy}" has a quota for this call, so it was not sent. ${error.message}`;
      return { code: 'store_unavailable', message };
    } finally {
      turn.end();
    }
  }

  /** Counts a call for each policy in audit mode apart, and gives the names of those that would have refused it. */
  async audit(quotas: Quota[], group: CallGroup): Promise<string[]> {
    const refusing: string[] = [];
    for (const policy of new Set(quotas.map((quota) => quota.policy))) {
      const taken = await this.take(
        quotas.filter((quota) => quota.policy === policy),
        group,
        false,
      );
      if ('code' in taken && taken.code === 'quota_exceeded') refusing.push(policy);
    }
    return refusing;
  }

  async #giveBack(subject: string, quotas: Quota[], call: string): Promise<void> {
    // The store logs an outage, and a place that stays taken errs on the safe side.
    await Promise.allSettled([
      this.#store.transaction(lockOf(subject), (locked) => removeUse(locked, subject, quotas, call)),
    ]);
  }
}

function lockOf(subject: string): string {
  return `quotas ${subject}`;
}

/** Gives nothing if the call was added, and otherwise the quota that stays full for longest. */
async function addUse(store: Store, subject: string, quotas: Quota[], call: string): Promise<Full | undefined> {
  const uses = ({ id }: Quota): Statement => sql`FROM codemode_quota_uses WHERE owner = ${subject} AND quota = ${id}`;
  const nextPlace = (quota: Quota): Statement =>
    sql`coalesce((SELECT place ${uses(quota)} ORDER BY place DESC LIMIT 1), 0) + 1`;
  const roomAt = (quota: Quota): Statement =>
    sql`coalesce((SELECT expires_at ${uses(quota)} AND place = ${nextPlace(quota)} - ${quota.max}), 0)`;

  const rows = quotas.map((quota) => sql`(${rowId(call, quota)}, ${quota.id}, ${nextPlace(quota)}, ${quota.perMs})`);
  const allHaveRoom = quotas.reduce((others, quota) => sql`${others} AND ${roomAt(quota)} <= ${NOW}`, raw('1 = 1'));
  const insert = sql`
    INSERT INTO codemode_quota_uses (owner, id, quota, place, expires_at)
    SELECT ${subject}, column1, column2, column3, ${NOW} + column4 FROM (VALUES ${rows}) AS uses WHERE ${allHaveRoom}`;

  // It goes round again if room was made between the two statements.
  while ((await store.runLocked(lockOf(subject), insert)) === 0) {
    let longest: Full | undefined;
    for (const quota of quotas) {
      const { at, now } = (await store.one<Record<'at' | 'now', number>>(
        sql`SELECT ${roomAt(quota)} AS at, ${NOW} AS now`,
      ))!;
      if (at - now > (longest?.waitMs ?? 0)) longest = { quota, roomAt: at, waitMs: at - now };
    }
    if (longest) return longest;
  }
  return undefined;
}

/** The calls that came after it move up. */
async function removeUse(locked: Queries, subject: string, quotas: Quota[], call: string): Promise<void> {
  const ids = quotas.map((quota) => rowId(call, quota));
  const removed = await locked.all<{ quota: string; place: number }>(
    sql`DELETE FROM codemode_quota_uses WHERE owner = ${subject} AND id IN (${ids}) RETURNING quota, place`,
  );
  for (const { quota, place } of removed) {
    await locked.run(sql`
      UPDATE codemode_quota_uses SET place = place - 1 WHERE owner = ${subject} AND quota = ${quota} AND place > ${place}`);
  }
}

function rowId(call: string, { id }: Quota): string {
  return `${call}/${id}`;
}

function exceeded({ quota: { policy, tools, max, perMs }, roomAt, waitMs }: Full): Failure {
  const rule = `Policy "${policy}" allows ${max} ${max === 1 ? 'call' : 'calls'} of ${tools.join(', ')}`;
  const toSecond = (ms: number): number => Math.ceil(ms / 1000) * 1000;
  const when = new Date(toSecond(roomAt)).toISOString().replace('.000', '');
  const wait = `There is room again in ${printDuration(toSecond(waitMs))}, at ${when}.`;
  return { code: 'quota_exceeded', message: `${rule} in any ${printDuration(perMs)}. This one was not sent. ${wait}` };
}
