/**
 * Plays a recording to a resumed script, on its worker: the answers and timers in their order, and the clock. Recorded
 * answers need no trip to the main thread, so a script gets through all that it has done before in one slice.
 */
import type { Failure } from '../../api/failure.ts';
import type { ScriptValue } from '../catalog/script-value.ts';
import { answerOf, type Wanted } from './answer.ts';
import { Matching, type Attempt, type Match } from './matching.ts';
import type { Entry, Recording, Step } from './recording.ts';
import type { ValueSources, Resumed } from './repeats.ts';
import { MARKS, type Trace } from './trace.ts';

/** An edit may read the clock this often more in a step, and find it standing. One that waits on it must see it move. */
const SPARE_READINGS = 8;

/** A call that has a place in the order, and has not been answered. */
interface Waiting {
  id: number;
  entry: number;
  /** For one that is recalled: the form that it asks for, and when its answer would come if it were sent. */
  recalled?: Wanted & { dueAt: number };
}

/** How far a replay has come. It travels with the script, as JSON. */
export interface Progress extends ValueSources {
  taken: number[];
  waiting: Waiting[];
  /** How many calls are really under way. */
  live: number;
  /** The furthest step that has been repeated. */
  reached: number;
  clock: { step: number; reading: number; given: number; spare: number; last?: number };
}

/** The script, as a replay moves it. Each of the first three makes one step. */
export interface Player {
  give(id: number, answer: { value: ScriptValue } | { failure: Failure }): void;
  /** Gives it a real answer that has arrived. */
  deliver(id: number): void;
  /** The oldest timer with this delay, or else the soonest. */
  fire(delay?: number): void;
  /** The milliseconds until that timer is due, if there is one. */
  dueIn(delay: number): number | undefined;
  /** The calls whose real answers have arrived, and have not been given. */
  arrived: ReadonlyMap<number, unknown>;
}

export interface ReplayOptions {
  recording: Recording;
  isAfterPause: boolean;
  progress: Progress | undefined;
  trace: Trace;
  script: Resumed;
}

export class Replay {
  /** Set while nothing may happen before the answer to this call, or with 0, before a timer. */
  heldFor?: number;
  readonly #recording: Recording;
  readonly #matching: Matching;
  readonly #progress: Progress;
  readonly #trace: Trace;
  readonly #waiting: Map<number, Waiting>;
  /** No answer is still to come before this step, which saves looking through a long run of timers again. */
  #scanned = 0;

  constructor({ recording, isAfterPause, progress, trace, script }: ReplayOptions) {
    this.#recording = recording;
    this.#trace = trace;
    this.#progress = progress ?? {
      taken: Array.from({ length: Math.ceil(recording.entries.length / 32) }, () => 0),
      waiting: [],
      live: 0,
      reached: 0,
      newestRead: 0,
      clock: { step: 0, reading: 0, given: 0, spare: SPARE_READINGS, last: recording.firstReading },
    };
    this.#matching = new Matching(recording, isAfterPause, this.#progress.taken, script, this.#progress);
    this.#waiting = new Map(this.#progress.waiting.map((call) => [call.entry, call]));
  }

  get progress(): Progress {
    return { ...this.#progress, waiting: [...this.#waiting.values()] };
  }

  /** A call with no `attempt` has nothing to be known by, and is left to the main thread. */
  match(id: number, attempt: Attempt | undefined): Match {
    const match = attempt ? this.#matching.match(attempt) : {};
    if ('conflict' in match) return match;
    const { entry, recalled } = match;
    if (attempt?.verdict === 'allowed' && !attempt.identity.isWrite) {
      const number = entry && recalled ? entry.number : this.#recording.entries.length;
      this.#progress.newestRead = Math.max(this.#progress.newestRead, number);
    }
    if (entry && recalled) {
      const dueAt = Date.now() + (recalled.ran === 'maybe' ? 0 : (entry.outcome!.durationMs ?? 0));
      this.#waiting.set(entry.number, {
        id,
        entry: entry.number,
        recalled: { isRaw: attempt!.identity.isRaw === true, isWithheld: match.isWithheld, dueAt },
      });
      return match;
    }
    this.#progress.live++;
    if (entry?.answeredAt && this.#isFirm(entry.answeredAt))
      this.#waiting.set(entry.number, { id, entry: entry.number });
    return match;
  }

  /** Undoes `match` for a call that was not recalled, so that it can be matched again. */
  unmatch(number: number | undefined): void {
    this.#progress.live--;
    if (number === undefined) return;
    this.#scanned = 0;
    this.#waiting.delete(number);
    this.#matching.release(this.#recording.entries[number]!);
  }

  /** Readings belong to their step, so one more or one fewer in an edited script does not move those of later steps. */
  now(): number {
    const { clock, reached } = this.#progress;
    const reading = this.#recording.steps[clock.step]!.readings?.[clock.reading];
    if (!reading) return (this.#isFirm(reached) && clock.spare-- > 0 && clock.last) || Date.now();
    if (++clock.given === reading.count) [clock.reading, clock.given] = [clock.reading + 1, 0];
    return (clock.last = reading.time);
  }

  /** Makes the script's next step and gives 0, or gives how long to wait. `timerMs` is until its soonest timer. */
  step(player: Player, timerMs: number): number {
    this.heldFor = undefined;
    const waitMs = this.#repeatStep(player, timerMs);
    if (waitMs === 0 || this.heldFor !== undefined) return waitMs;
    const [arrived] = player.arrived.keys();
    if (arrived !== undefined) this.#deliver(player, arrived);
    else if (timerMs === 0) player.fire();
    else return Math.min(waitMs, timerMs);
    return 0;
  }

  /** A script that failed may yet have come to its later writes. */
  leftOut(hasFailed: boolean): string | undefined {
    return this.#matching.leftOut(hasFailed ? this.#progress.reached : Infinity);
  }

  #repeatStep(player: Player, timerMs: number): number {
    const { steps, entries } = this.#recording;
    const { call, place } = this.#nextAnswer();
    for (let at = this.#progress.reached + 1; at < place && this.#isFirm(at); at++) {
      const step = steps[at]!;
      const waitMs = step.type === 'fired' ? player.dueIn(step.delay) : undefined;
      if (step.type !== 'fired' || waitMs === undefined) continue;
      // The script has sat through a real pause once. A rehearsed one may be there to pace writes.
      if (step.isRehearsed && waitMs > 0) return this.#hold(0, waitMs);
      this.#enter(at);
      player.fire(step.delay);
      return 0;
    }
    if (!call) return Infinity;

    const { id, entry, recalled } = call;
    if (!recalled && !player.arrived.has(id)) return this.#hold(id, Infinity);
    // Past the firm steps, an answer may be in a race that was never decided, which it must not win for being recorded.
    const mayRace = !this.#isFirm(place) && !(steps[place] as Step & { type: 'answered' }).isOverdue;
    const waitMs = recalled && mayRace ? recalled.dueAt - Date.now() : 0;
    if (waitMs > 0 && (this.#progress.live > 0 || timerMs < waitMs)) return waitMs;
    this.#waiting.delete(entry);
    this.#enter(place);
    if (recalled) player.give(id, answerOf(entries[entry]!, recalled));
    else this.#deliver(player, id);
    return 0;
  }

  /** The waiting call whose answer came first. With none, the place is that of the next answer, which it has yet to ask for. */
  #nextAnswer(): { call?: Waiting; place: number } {
    const { steps, entries } = this.#recording;
    const isToCome = (step: Step): step is Step & { entry: Entry } =>
      step.type === 'answered' && (this.#waiting.has(step.entry.number) || !this.#matching.isTaken(step.entry));
    let place = Math.max(this.#progress.reached + 1, this.#scanned);
    while (place < steps.length && !isToCome(steps[place]!)) place++;
    this.#scanned = place;
    const step = steps[place];
    let call = step && isToCome(step) ? this.#waiting.get(step.entry.number) : undefined;
    if (call) return { call, place };
    // An edited script has left out the call that is next, or makes its calls in another order.
    for (const other of this.#waiting.values()) {
      const { answeredAt } = entries[other.entry]!;
      if (!call || answeredAt < place) [call, place] = [other, answeredAt];
    }
    return { call, place };
  }

  #isFirm(place: number): boolean {
    return place < this.#recording.lastFirmStep;
  }

  #hold(id: number, waitMs: number): number {
    this.heldFor = id;
    return waitMs;
  }

  #enter(place: number): void {
    const progress = this.#progress;
    progress.reached = Math.max(progress.reached, place);
    progress.clock = { step: place, reading: 0, given: 0, spare: SPARE_READINGS, last: progress.clock.last };
    this.#trace.add(MARKS.repeats, place);
  }

  #deliver(player: Player, id: number): void {
    this.#progress.live--;
    player.deliver(id);
  }
}
