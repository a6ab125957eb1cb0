/** Knows a write that would do again what a recorded one has done, though the journal has no outcome waiting for it. */
import type { Failure } from '../../api/failure.ts';
import { clip } from '../../base/clip.ts';
import { ArgumentPattern } from './argument-pattern.ts';
import { keyOf, toolKeyOf, type Identity } from './part.ts';
import { fateOf, hasFailed, hasRun, type Entry, type Recording } from './recording.ts';
import type { Resemblance } from './resemblance.ts';
import type { Writes } from './writes.ts';

const MAX_ARGUMENTS_SHOWN = 120;
/** How many words of a write may differ from one try to the next, such as a key, a time and a count. */
const FEW_WORDS = 3;

const DRAW_AS_MANY =
  'Random values come in the same order as before, so resume with a script that draws as many before each recorded ' +
  'write. To leave a row out, draw its values and skip only its call.';
const RECORDED_FIRST =
  'If it is the same, the script may also leave it out. If it is a new one, make the recorded one first, with its old ' +
  'arguments: that is not sent again.';
const CHECK_FIRST =
  "Check whether it took effect. Then resume with a script that tests for error.code === 'outcome_unknown', and " +
  'repeats the call only if it did not.';

/** What is known of the resumed script, beside its calls. */
export interface Resumed {
  hasDrawn(): boolean;
  /** Whether a word spells a random value that it has drawn. */
  isRandom(word: string): boolean;
  /** Whether its code names `outcome_unknown`. One that does not takes that for any other error. */
  knowsUnknown(): boolean;
}

/** What the script's values have come from so far. */
export interface ValueSources {
  /** The step whose readings its clock gives. */
  clock: { step: number };
  /** The number of the latest entry that it has read from. A read that is sent comes after them all. */
  newestRead: number;
}

/** How far it has come in the recording. */
export interface Position {
  isTaken(entry: Entry): boolean;
  untaken(list: Entry[] | undefined): Iterable<Entry>;
  /** The number of the first failed call that it has sent again. */
  firstResent(): number;
  sources: ValueSources;
}

/** The script must be stopped before it makes this call. */
export interface Conflict {
  conflict: Failure;
}

/** For each list, the last step in which one of its calls that has run was made. */
const lastRuns = new WeakMap<Entry[], number>();

export class Repeats {
  readonly #recording: Recording;
  readonly #script: Resumed;
  readonly #position: Position;

  constructor(recording: Recording, script: Resumed, position: Position) {
    this.#recording = recording;
    this.#script = script;
    this.#position = position;
  }

  /** If the script heard of a failure and then got the same call through, sending the first again would do it twice. */
  wasRetried(entry: Entry): boolean {
    if (!hasFailed(entry)) return false;
    const { identity, answeredAt } = entry;
    if (lastRunIn(this.#recording.byKey.get(keyOf(identity))!) > answeredAt) return true;
    const writes = this.#writesLike(identity);
    if (!writes || lastRunIn(writes.entries) <= answeredAt) return false;
    const isLater = ({ askedAt }: Entry): boolean => askedAt > answeredAt;
    if (firstLike(this.#patternOf(identity), writes, isLater)) return true;
    const resemblance = resemblanceOf(identity, writes);
    if (!resemblance || (resemblance.isVague && !this.#script.hasDrawn())) return false;
    return resemblance
      .candidates(FEW_WORDS)
      .some((other) => isLater(other) && resemblance.distanceTo(other) <= FEW_WORDS && resemblance.holdsFor(other));
  }

  /** For a call with no record of its own: the write that it is but for its times, or why it may not be sent. */
  find(identity: Identity, isIdempotent: () => boolean): Entry | Conflict | undefined {
    const writes = this.#writesLike(identity);
    if (!writes) return undefined;
    const [untaken] = this.#position.untaken(writes.entries);
    const found = untaken && (this.#moved(identity, writes) ?? this.#inDoubt(identity, writes));
    return found ?? this.#blindRetry(identity, writes, isIdempotent);
  }

  /** The recorded write that this one is, but for times or random values that are seen to have moved. */
  #moved(identity: Identity, writes: Writes): Entry | Conflict | undefined {
    const pattern = this.#patternOf(identity);
    if (!pattern.hasGaps) return undefined;
    const like = firstLike(pattern, writes, (entry) => !this.#position.isTaken(entry));
    if (like && pattern.differenceFrom(like.identity.argumentsJson!) === 'times') return like;
    // To replay it would leave the script with an id that the upstream never saw.
    if (like) return conflict(like, `would be made again with other random values. ${DRAW_AS_MANY}`);
    for (const value of pattern.randomValues) {
      const owner = onlyHolder(value, writes.withWordsOf(value));
      if (!owner || this.#position.isTaken(owner) || !onlyHolder(value, this.#recording.entries)) continue;
      return conflict(
        owner,
        `has used the random value ${value}, which another write would now use too. ${DRAW_AS_MANY}`,
      );
    }
    return undefined;
  }

  /** A write that resembles a recorded one is new only if nothing but an edit can have made the difference. */
  #inDoubt(identity: Identity, writes: Writes): Conflict | undefined {
    const resemblance = resemblanceOf(identity, writes);
    if (!resemblance) return undefined;
    const distance = this.#furthestInDoubt(identity, resemblance);
    for (const entry of resemblance.candidates(distance)) {
      if (this.#position.isTaken(entry) || resemblance.distanceTo(entry) > distance) continue;
      const cause = this.#whyItMayDiffer(entry);
      if (cause && resemblance.holdsFor(entry))
        return conflict(entry, `may be the same as its ${named({ identity })}: ${cause} ${RECORDED_FIRST}`);
    }
    return undefined;
  }

  /**
   * Among many wide rows, one is likely to resemble a mended row by chance. That is far closer to the row that failed.
   * So is a row that has been given its random values, and only ids in plain sight make that unlikely.
   */
  #furthestInDoubt(identity: Identity, resemblance: Resemblance<Entry>): number {
    const [failed] = this.#position.untaken(this.#recording.unsent.get(toolKeyOf(identity)));
    if (failed?.identity.argumentsJson === undefined) return Infinity;
    if (this.#script.hasDrawn() && this.#patternOf(identity).randomValues.length === 0) return Infinity;
    return resemblance.distanceTo(failed) + FEW_WORDS;
  }

  /** What, beside an edit, may have changed the arguments of a recorded write. */
  #whyItMayDiffer(entry: Entry): string | undefined {
    if (this.#script.hasDrawn()) return `random values may have moved. ${DRAW_AS_MANY}`;
    if (entry.followsResent || this.#position.firstResent() < entry.number)
      return 'a call that had failed before it has been sent again.';
    if (this.#position.sources.newestRead > entry.number)
      return 'the script has read what that write may have changed.';
    return this.#mayHaveOtherTime(entry) ? 'the time that the script reads may have moved.' : undefined;
  }

  #mayHaveOtherTime({ askedIn }: Entry): boolean {
    const { readings } = this.#recording.steps[askedIn]!;
    return readings !== undefined && (readings.length > 1 || askedIn !== this.#position.sources.clock.step);
  }

  /** A loop that tries again after any error would send a write that may have run. */
  #blindRetry(identity: Identity, writes: Writes, isIdempotent: () => boolean): Conflict | undefined {
    if (!this.#recording.unknown.has(toolKeyOf(identity)) || this.#script.knowsUnknown() || isIdempotent())
      return undefined;
    const isUnknown = (entry: Entry): boolean => fateOf(entry) === 'unknown';
    const entry =
      this.#recording.byKey.get(keyOf(identity))?.find(isUnknown) ??
      firstLike(this.#patternOf(identity), writes, (other) => this.#position.isTaken(other) && isUnknown(other));
    return entry && conflict(entry, `may have run, and would be sent again. ${CHECK_FIRST}`, 'outcome_unknown');
  }

  /** The writes that the same tool has had, if this is a write. */
  #writesLike(identity: Identity): Writes | undefined {
    return identity.isWrite ? this.#recording.written.get(toolKeyOf(identity)) : undefined;
  }

  #patternOf({ argumentsJson }: Identity): ArgumentPattern {
    const since = this.#recording.firstReading;
    return new ArgumentPattern(argumentsJson!, { since, isRandom: (word) => this.#script.isRandom(word) });
  }
}

/** To set a stored value again does no harm. */
function resemblanceOf({ operation, argumentsJson }: Identity, writes: Writes): Resemblance<Entry> | undefined {
  return operation === 'call' ? writes.resemblanceOf(argumentsJson!) : undefined;
}

/** The first of those wanted that differs only in times and random values. */
function firstLike(pattern: ArgumentPattern, writes: Writes, isWanted: (entry: Entry) => boolean): Entry | undefined {
  for (const entry of writes.withWordsOf(pattern.fixedText)) {
    if (isWanted(entry) && pattern.differenceFrom(entry.identity.argumentsJson!) !== 'more') return entry;
  }
  return undefined;
}

/** Undefined unless just one has the value in its arguments. */
function onlyHolder(value: string, entries: Iterable<Entry>): Entry | undefined {
  let holder: Entry | undefined;
  for (const entry of entries) {
    if (!entry.identity.argumentsJson?.includes(value)) continue;
    if (holder) return undefined;
    holder = entry;
  }
  return holder;
}

function lastRunIn(entries: Entry[]): number {
  if (!lastRuns.has(entries))
    lastRuns.set(
      entries,
      entries.filter(hasRun).reduce((last, { askedAt }) => Math.max(last, askedAt), 0),
    );
  return lastRuns.get(entries)!;
}

export function named({ identity: { operation, server, tool, argumentsJson = '' } }: Pick<Entry, 'identity'>): string {
  return `${server === undefined ? operation : `${server}.${tool}`}(${clip(argumentsJson, MAX_ARGUMENTS_SHOWN)})`;
}

function conflict(entry: Entry, fault: string, code: Failure['code'] = 'exception'): Conflict {
  const message = `The script was stopped, since the write ${named(entry)} of an earlier run ${fault}`;
  return { conflict: { code, message } };
}
