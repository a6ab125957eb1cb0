/**
 * Calls are logged as they end, so one that a quota refused often stands before the calls that had filled the quota. A
 * replay finds room for it, and then none for them. This lets each of them take its place back.
 */
import type { Quota } from '../../api/snapshot.ts';
import type { CallLine } from './audit-log.ts';

/** The log's times are whole milliseconds. */
const ROUNDING_MS = 2;

export class QuotaRaces {
  /** By caller and quotas, the latest last. */
  readonly #lent = new Map<string, Array<{ endMs: number; row: string }>>();

  /** The call had been refused, and has now been given a place. `row` is where that is counted as a change. */
  lend(line: CallLine, quotas: Quota[], row: string): void {
    const key = keyOf(line, quotas);
    const lent = this.#lent.get(key) ?? [];
    this.#lent.set(key, lent);
    lent.push({ endMs: Date.parse(line.time), row });
    const places = Math.min(...quotas.map(({ max }) => max));
    if (lent.length > 2 * places) lent.splice(0, places);
  }

  /** The row of a call that was refused while this one was under way, if it holds a place. */
  takeBack(line: CallLine, quotas: Quota[]): string | undefined {
    const lent = this.#lent.get(keyOf(line, quotas)) ?? [];
    const startMs = Date.parse(line.time) - (line.duration_ms ?? 0) - ROUNDING_MS;
    return (lent.at(-1)?.endMs ?? -Infinity) >= startMs ? lent.pop()!.row : undefined;
  }
}

function keyOf({ caller }: CallLine, quotas: Quota[]): string {
  return [...quotas.map(({ id }) => id), caller].join(' ');
}
