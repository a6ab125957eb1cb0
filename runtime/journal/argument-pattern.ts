/**
 * Times and random values are given out in order, so an edit that reads one more or one fewer moves the rest to other
 * calls. A write then differs from its record, and would be made twice. This knows such a write by the rest of its arguments.
 */

/** An ISO time, a UUID, or any word or number that is long enough to be told from chance. */
const CANDIDATE =
  /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z?|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[A-Za-z\d]{5,64}/g;
/** What may stand where a value was. */
const VALUE = /[\w.:+/-]{0,64}/y;
const AT_EDGES = /^[\p{L}\p{N}]+|(?<![\p{L}\p{N}])[\p{L}\p{N}]+$/gu;
/** A time may be rounded to seconds. */
const ROUNDING_MS = 1000;

/** The values that a script was given, and did not compute. */
export interface Given {
  /** Its first reading of the clock, if it has read it. */
  since: number | undefined;
  isRandom(word: string): boolean;
}

/** Some arguments, with a gap for each time and random value in them. */
export class ArgumentPattern {
  readonly randomValues: string[] = [];
  readonly #given: Given;
  readonly #pieces: string[] = [];
  readonly #gaps: string[] = [];

  constructor(argumentsJson: string, given: Given) {
    this.#given = given;
    let start = 0;
    for (const { 0: word, index } of argumentsJson.matchAll(CANDIDATE)) {
      if (!this.#isTime(word)) {
        if (!given.isRandom(word)) continue;
        this.randomValues.push(word);
      }
      this.#pieces.push(argumentsJson.slice(start, index));
      this.#gaps.push(word);
      start = index + word.length;
    }
    this.#pieces.push(argumentsJson.slice(start));
  }

  get hasGaps(): boolean {
    return this.#gaps.length > 0;
  }

  /** The words that all arguments like these have. One that touches a gap is left out, since it may run on there. */
  get fixedText(): string {
    return this.#pieces.map((piece) => piece.replace(AT_EDGES, '')).join(' ');
  }

  /** In what other arguments differ from these: at most in times, in random values too, or in something else. */
  differenceFrom(other: string): 'times' | 'random values' | 'more' {
    const [first, ...pieces] = this.#pieces;
    if (!other.startsWith(first!)) return 'more';
    let difference: 'times' | 'random values' = 'times';
    let at = first!.length;
    for (const [index, piece] of pieces.entries()) {
      const gap = this.#gaps[index]!;
      const value = valueBefore(piece, other, at, gap.length);
      if (value === undefined) return 'more';
      if (value !== gap && !this.#isTime(gap)) difference = 'random values';
      else if (value !== gap && !this.#isTime(value)) return 'more';
      at += value.length + piece.length;
    }
    return at === other.length ? difference : 'more';
  }

  #isTime(word: string): boolean {
    const { since } = this.#given;
    if (since === undefined) return false;
    const times = word.includes(':')
      ? [Date.parse(word.endsWith('Z') ? word : `${word}Z`)]
      : [Number(word), Number(word) * 1000, Number.parseInt(word, 36)];
    return times.some((time) => since - ROUNDING_MS <= time && time <= Date.now() + ROUNDING_MS);
  }
}

/** The value at `start` that `piece` follows. Most are of the usual length, and a random number may be of another. */
function valueBefore(piece: string, text: string, start: number, usualLength: number): string | undefined {
  VALUE.lastIndex = start;
  const [longest] = VALUE.exec(text) ?? [''];
  const lengths = [usualLength, ...Array.from(longest, (_, index) => index + 1)];
  const length = lengths.find((each) => each <= longest.length && text.startsWith(piece, start + each));
  return length === undefined ? undefined : longest.slice(0, length);
}
