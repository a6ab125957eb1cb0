/** Where masks run, and with which key. `runtime/masks/` has what they do. */
import { randomBytes } from 'node:crypto';
import type { Failure } from '../../api/failure.ts';
import type { Mask } from '../../api/snapshot.ts';
import { SMALL_BYTES, type Chore } from '../../base/chore.ts';
import { MIB } from '../../base/units.ts';
import { MaskFailed } from '../masks/failed.ts';
import { maskText } from '../masks/masker.ts';
import { StoreUnavailable } from '../store/errors.ts';
import type { Store } from '../store/store.ts';
import type { TermEvents } from '../telemetry/term-events.ts';
import { JobLost } from '../workers/job.ts';
import type { Pool } from '../workers/pool.ts';
import type { Inspected, Inspection } from './inspect.ts';

const KEY_BYTES = 16;
/** After this the key is asked for again, so that all replicas follow a rotation. */
const KEY_KEPT_MS = 10_000;
/** Masking a text can take this many times as long as reading it. */
const COST = 32;
const PATTERN_LIMIT_MS = { base: 2000, perMib: 1000 };
/** The word or the digits before the mark of a cut. */
const CUT_SHORT = /(?:[\d -]+|\S+)…/g;

export interface KeyedMask {
  mask: Mask;
  key: string;
}

/** Gives undefined if the mask fails. */
export const MASK_TEXT: Chore<KeyedMask & { text: string }, string | undefined> = {
  name: 'mask text',
  patient: true,
  run({ text, mask, key }) {
    try {
      return maskText(text, mask, key);
    } catch (error) {
      if (error instanceof MaskFailed) return undefined;
      throw error;
    }
  },
};

export function notMasked(cause: string): Failure {
  const message = `The call ran, but its reply is withheld, since policy's mask failed on it: ${cause}.`;
  return { code: 'policy_denied', message: `${message} Do not send a write again.` };
}

export class Masking {
  readonly #store: Store;
  readonly #pool: Pool;
  readonly #metrics: TermEvents;
  #ownKey?: Buffer;
  #kept?: { key: Promise<string>; until: number };

  constructor(store: Store, pool: Pool, metrics: TermEvents) {
    this.#metrics = metrics;
    this.#store = store;
    this.#pool = pool;
  }

  /** It comes from the file of `--store-key`. Without that, this process has one of its own. */
  key(): Promise<string> {
    const now = performance.now();
    if (!this.#kept || this.#kept.until < now) this.#kept = { key: this.#readKey(), until: now + KEY_KEPT_MS };
    return this.#kept.key;
  }

  /** Runs a chore that masks this many bytes. A pattern may never end, so with one it runs on a worker, against the clock. */
  run<In, Out>(chore: Chore<In, Out>, input: In, { patterns }: Mask, subject: string, bytes: number): Promise<Out> {
    if (patterns.length === 0 && bytes * COST <= SMALL_BYTES) return this.#pool.runSized(chore, input, subject, bytes);
    const limitMs = PATTERN_LIMIT_MS.base + (PATTERN_LIMIT_MS.perMib * bytes) / MIB;
    const onWorker = chore as Chore<In, Out, unknown>;
    return this.#pool.run(onWorker, input, subject, bytes, patterns.length > 0 ? limitMs : undefined);
  }

  /** Inspects a reply under a mask. */
  async reply(
    chore: Chore<Inspection, Inspected>,
    input: Inspection,
    mask: Mask,
    subject: string,
    bytes: number,
  ): Promise<Inspected> {
    let inspected: Inspected;
    try {
      inspected = await this.run(chore, { ...input, masking: { mask, key: await this.key() } }, mask, subject, bytes);
    } catch (error) {
      if (!(error instanceof JobLost && error.loss.cause === 'crashed')) throw error;
      inspected = { failure: notMasked('it took too long, or too much memory'), isUnmasked: true };
    }
    if (inspected.isUnmasked) this.#metrics.withheld.add('mask');
    this.#metrics.maskedValues += inspected.marks ?? 0;
    return inspected;
  }

  /** Gives undefined if the mask fails. The pool has logged a worker that it had to kill. */
  async text(text: string, mask: Mask, subject: string): Promise<string | undefined> {
    const input = { text, mask, key: await this.key() };
    const [masked] = await Promise.allSettled([this.run(MASK_TEXT, input, mask, subject, text.length)]);
    return masked.status === 'fulfilled' ? masked.value : undefined;
  }

  /** For a failure that may quote the upstream. Where the quote was cut, half a value would not be recognised. */
  async failure({ code, message }: Failure, mask: Mask, subject: string): Promise<Failure> {
    const masked = await this.text(message.replace(CUT_SHORT, '…'), mask, subject);
    return { code, message: masked ?? "The call failed. Its error is withheld, since policy's mask failed on it." };
  }

  async #readKey(): Promise<string> {
    let shared: Buffer | undefined;
    try {
      shared = await this.#store.derivedKey('mask');
    } catch (error) {
      // The store has logged it. Any secret key hides as well, and only the hashes differ.
      if (!(error instanceof StoreUnavailable)) throw error;
    }
    return (shared ?? (this.#ownKey ??= randomBytes(KEY_BYTES))).toString('base64url', 0, KEY_BYTES);
  }
}
