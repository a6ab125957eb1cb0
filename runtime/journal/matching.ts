/** Decides for each call of a resumed script whether it is answered from the journal, or sent. */
import type { Recalled } from '../calls/recalled.ts';
import { recalledFrom } from './answer.ts';
import { keyOf, maskDigestOf, toolKeyOf, type Identity } from './part.ts';
import { fateOf, hasRun, type Entry, type Recording } from './recording.ts';
import { named, Repeats, type Conflict, type ValueSources, type Resumed } from './repeats.ts';

const MAX_NAMED = 5;

/** A call of the resumed script, after the gate has judged it. */
export interface Attempt {
  identity: Identity;
  /** `hidden` is for a tool that the caller cannot see, and `refused` for any other objection. */
  verdict: 'allowed' | 'refused' | 'hidden';
  /** Asked only of a write that may have run. */
  isIdempotent(): boolean;
  /** The caller's access now. */
  access: string;
}

/** Without `recalled` the call is sent, and takes the entry's place in the order. */
export type Match = { entry?: Entry; recalled?: Recalled; isWithheld?: boolean } | Conflict;

export class Matching {
  readonly #recording: Recording;
  readonly #isAfterPause: boolean;
  readonly #repeats: Repeats;
  /** A bit for each entry that a call of this run has been matched with. */
  readonly #taken: number[];
  /** For each list, how many entries at its start are known to be taken. */
  readonly #passed = new Map<Entry[], number>();
  /** Unset until it is asked for. */
  #firstResent?: number;

  constructor(recording: Recording, isAfterPause: boolean, taken: number[], script: Resumed, sources: ValueSources) {
    this.#recording = recording;
    this.#isAfterPause = isAfterPause;
    this.#taken = taken;
    this.#repeats = new Repeats(recording, script, {
      isTaken: (entry) => this.isTaken(entry),
      untaken: (list) => this.#untaken(list),
      firstResent: () =>
        (this.#firstResent ??= recording.failures.find((entry) => this.isTaken(entry))?.number ?? Infinity),
      sources,
    });
  }

  isTaken({ number }: Entry): boolean {
    return (this.#taken[number >> 5]! & (1 << number)) !== 0;
  }

  /** The nth call with the same server, tool and arguments gets the nth entry. */
  match(attempt: Attempt): Match {
    const { identity } = attempt;
    const { byKey, unsent } = this.#recording;
    const [exact] = this.#untaken(byKey.get(keyOf(identity)));
    const same = exact ?? this.#repeats.find(identity, () => attempt.isIdempotent());
    if (same && 'conflict' in same) return same;
    if (same && this.#isRecalled(same, attempt)) {
      // What policy once allowed has happened, whatever it says of the same call now that the caller has done more.
      const isStillHad =
        attempt.verdict === 'allowed' || (attempt.verdict === 'refused' && same.access === attempt.access);
      if (!isStillHad) return {};
      const mask = same.access === attempt.access ? undefined : maskDigestOf(identity);
      const isWithheld = mask !== undefined && mask !== same.identity.mask;
      return { entry: this.#take(same), recalled: recalledFrom(same, isWithheld), isWithheld };
    }
    if (same) return { entry: this.#take(same) };
    // A call that an edit has mended, or whose stand-ins have become real values.
    const [place] = this.#untaken(unsent.get(toolKeyOf(identity)));
    return { entry: place && this.#take(place) };
  }

  /** For a call that is judged a second time. */
  release({ number }: Entry): void {
    this.#taken[number >> 5]! &= ~(1 << number);
    this.#passed.clear();
    this.#firstResent = undefined;
  }

  /** A note on the writes that have run and that this run did not come to, of those made up to a step. */
  leftOut(lastStep: number): string | undefined {
    const writes = this.#recording.entries.filter(
      (entry) => entry.identity.isWrite && hasRun(entry) && !this.isTaken(entry) && entry.askedAt < lastStep,
    );
    if (writes.length === 0) return undefined;
    const others = writes.length > MAX_NAMED ? ` and ${writes.length - MAX_NAMED} more` : '';
    const names = writes.slice(0, MAX_NAMED).map(named).join(', ');
    return `An earlier run made writes that this script no longer makes. They are not undone: ${names}${others}.`;
  }

  #isRecalled(entry: Entry, attempt: Attempt): boolean {
    const fate = fateOf(entry);
    if (fate === 'unknown') return !attempt.isIdempotent();
    if (fate === 'answered') return !entry.identity.listsAccess || entry.access === attempt.access;
    return (fate === 'refused' && this.#isAfterPause) || this.#repeats.wasRetried(entry);
  }

  *#untaken(list: Entry[] | undefined): Generator<Entry> {
    if (!list) return;
    let passed = this.#passed.get(list) ?? 0;
    while (passed < list.length && this.isTaken(list[passed]!)) passed++;
    if (passed > 0) this.#passed.set(list, passed);
    for (let index = passed; index < list.length; index++) if (!this.isTaken(list[index]!)) yield list[index]!;
  }

  #take(entry: Entry): Entry {
    this.#taken[entry.number >> 5]! |= 1 << entry.number;
    if (!hasRun(entry) && entry.number < (this.#firstResent ?? 0)) this.#firstResent = undefined;
    return entry;
  }
}
