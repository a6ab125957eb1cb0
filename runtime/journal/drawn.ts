import { digitsInBase36, nextRandom } from '../sandbox/engine/random.ts';
import { mathState, nthBytes, nthUuid, type Draws } from '../sandbox/services/random.ts';

/** Of each kind. A script that draws more is shuffling or sampling, and not making ids. */
const MAX_VALUES = 20_000;
const BYTES_SPELLED = 48;

/** The random values that a script has drawn, in the ways that scripts spell them, to know them again in arguments. */
export class Drawn {
  readonly #seed: string;
  readonly #counts = { uuids: 0, bytes: 0, numbers: 0 };
  readonly #firstState: bigint;
  #state: bigint;
  #spellings = '';

  constructor(seed: string) {
    this.#seed = seed;
    this.#state = this.#firstState = mathState(seed).readBigUInt64LE();
  }

  /** About the memory that it takes. */
  get bytes(): number {
    return this.#spellings.length;
  }

  hasAny(draws: Draws | undefined, state: bigint): boolean {
    return draws !== undefined || state !== this.#firstState;
  }

  /** `draws` and `state`, which is that of `Math.random`, say how far the script has come. */
  has(word: string, draws: Draws | undefined, state: bigint): boolean {
    this.#catchUp(draws ?? { uuids: 0, bytes: 0 }, state);
    // Digits occur anywhere by chance, so they count only as the first of a value.
    const digits = /^0*(\d+)$/.exec(word)?.[1];
    if (digits === undefined) return word.length >= 6 && this.#spellings.includes(word.toLowerCase());
    if (digits.length >= 5 && this.#spellings.includes(`.${digits}`)) return true;
    return word.length >= 6 && this.#spellings.includes(` ${word}`);
  }

  #catchUp({ uuids, bytes }: Draws, state: bigint): void {
    const counts = this.#counts;
    while (counts.uuids < Math.min(uuids, MAX_VALUES)) {
      const uuid = nthUuid(this.#seed, counts.uuids++);
      this.#spellings += ` ${uuid} ${uuid.replaceAll('-', '')}`;
    }
    while (counts.bytes < Math.min(bytes, MAX_VALUES)) {
      const drawn = nthBytes(this.#seed, counts.bytes++, BYTES_SPELLED);
      this.#spellings += ` ${drawn.toString('hex')} ${drawn.toString('base64').toLowerCase()}`;
    }
    for (let value; this.#state !== state && counts.numbers < MAX_VALUES; counts.numbers++) {
      [this.#state, value] = nextRandom(this.#state);
      const [decimal, hex] = [10, 16].map((radix) => value!.toString(radix).slice(2));
      this.#spellings += ` .${decimal!.replace(/^0+/, '')} ${hex} ${digitsInBase36(value)}`;
    }
  }
}
