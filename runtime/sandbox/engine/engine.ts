import { randomBytes } from 'node:crypto';
import { KIB, MIB } from '../../../base/units.ts';
import {
  HOST_FUNCTIONS,
  READINGS,
  SCRIPT_FILE,
  type LibraryAnswer,
  type LibraryFailure,
  type Guest,
  type Host,
  type Reading,
} from '../guest/bridge.ts';
import { guestBundle } from './bundles.ts';
import { Context, GuestError } from './context.ts';
import type { Copy, Heap } from './heap.ts';
import { textOrBytesAt } from './in-place.ts';
import { instantiate, type Instance } from './instance.ts';
import { RANDOM_STATE_OFFSET, VALUE_BYTES } from './layout.ts';
import { writeData, writeObjectFormat, type Written } from './object-format.ts';
import { asText, type Payload } from './payload.ts';

/** Pointers that were made before the image, and so hold in every copy of it. */
export interface Roots extends Record<keyof Guest, number> {
  runtime: number;
  context: number;
  host: number;
  argv: number;
  /** Room for two values. */
  scratch: number;
  /** An `ArrayBuffer`, and the address of its pointer to its bytes. */
  inbox: number;
  inboxPointer: number;
}

/** QuickJS as the prelude left it. It is made once, and every thread starts each script from it. */
export interface BaseImage {
  module: WebAssembly.Module;
  bytes: Uint8Array;
  roots: Roots;
}

/** Who answers the guest while it runs. Whatever `tick` throws ends the run, and the engine with it. */
export interface Driver extends Host {
  tick(): void;
  /** The time that `Date` gives, if that is not simply the real one. */
  now?(): number;
  library(name: string, input: string | Buffer, optionsJson: string): LibraryAnswer;
  /** Why a result of the library, of about that size, is not given. */
  noRoom(neededBytes: number): LibraryFailure;
}

/** The numbers of the host functions that take or give more than text. */
const LOAD_FUNCTION = HOST_FUNCTIONS.length;
const LIBRARY_FUNCTION = LOAD_FUNCTION + 1;
const TIME_FUNCTION = LOAD_FUNCTION + 2;

/** Shorter text is read as quickly by the guest, and is never refused for its size. */
export const INBOX_FROM = 1 * KIB;
const RANDOM_STATE_BYTES = 8;

/** One instance of QuickJS, which runs any script's image. After any of its methods throws, it must be dropped. */
export class Engine {
  driver!: Driver;
  readonly heap: Heap;
  readonly #instance: Instance;
  readonly #context: Context;
  readonly #roots: Roots;
  readonly #base: Buffer;
  #subject?: string;

  static async create(base: BaseImage, capacityMb: number): Promise<Engine> {
    const instance = await instantiate(base.module, capacityMb, {
      call: (id, argc, argv) => engine.#answer(id, argc, argv),
      tick: () => engine.#tick(),
      now: () => engine.driver.now?.() ?? Date.now(),
      rejection: (_context, promise, reason, handled) => engine.#track(promise, reason, handled),
    });
    const engine: Engine = new Engine(base, instance);
    return engine;
  }

  private constructor({ bytes, roots }: BaseImage, instance: Instance) {
    this.heap = instance.heap;
    this.#instance = instance;
    this.#roots = roots;
    this.#context = new Context(instance, roots.context, roots.argv);
    this.#base = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  /** Comes before each script is put in. */
  lendTo(subject: string, memoryMb: number): void {
    this.heap.limitBytes = memoryMb * MIB;
    if (subject !== this.#subject) this.heap.restoreConstants();
    this.#subject = subject;
  }

  /** Makes this a fresh sandbox, whose `Math.random` follows from the first bytes of `randomState`. */
  reset(randomState: Buffer = randomBytes(RANDOM_STATE_BYTES)): void {
    this.heap.restore(this.#fromBase, this.#base.length);
    randomState.copy(this.heap.bytes, this.#roots.context + RANDOM_STATE_OFFSET, 0, RANDOM_STATE_BYTES);
  }

  get randomState(): bigint {
    return this.heap.bytes.readBigUInt64LE(this.#roots.context + RANDOM_STATE_OFFSET);
  }

  readonly #fromBase: Copy = (memory, address, offset, length) => {
    this.#base.copy(memory, address, offset, offset + length);
  };

  /** `source` is an async function. */
  start(source: string): void {
    this.#context.call(this.#roots.start, this.#context.evaluate(source, SCRIPT_FILE));
  }

  /**
   * Gives the script one answer, and runs all that follows from it, so that what it does depends only on their order. If
   * the heap has no room for the value, the call goes on waiting, and this gives about how many bytes it needs.
   */
  settle(id: number, reading: Reading, text: string): number | undefined {
    if (reading === 'failure' || text.length < INBOX_FROM) {
      this.#deliver(id, asText(this.#context, reading, text));
      return undefined;
    }
    this.#checkMemory();
    const { value, heapBytes } = this.#build((inbox) => writeObjectFormat(inbox, reading, text));
    if (value === undefined) return heapBytes;
    this.#deliver(id, [READINGS.text, value, '']);
    return undefined;
  }

  /** Has the engine build the value that `write` describes. There is none if the heap has no room for it. */
  #build(write: (inbox: Buffer) => Written): { value?: number; heapBytes: number } {
    const { bytes, inbox, limitBytes } = this.heap;
    const { length, heapBytes } = write(inbox.subarray(0, limitBytes));
    bytes.writeUInt32LE(inbox.byteOffset, this.#roots.inboxPointer);
    const value = heapBytes <= limitBytes ? this.#context.decode(this.#roots.inbox) : undefined;
    inbox.fill(0, 0, length);
    return { value, heapBytes };
  }

  #deliver(id: number, [flags, payload, mark]: Payload): void {
    const context = this.#context;
    const args = [context.number(id), context.number(flags), payload, context.string(mark)];
    context.free(context.call(this.#roots.settle, ...args));
    for (const value of args) context.free(value);
    this.#runJobs();
  }

  soonestDelay(): number {
    return this.#callForNumber(this.#roots.soonestDelay);
  }

  /** `advance` must come next. */
  fire(delay: number): void {
    const argument = this.#context.number(delay);
    this.#context.free(this.#context.call(this.#roots.fire, argument));
    this.#context.free(argument);
  }

  dueIn(delay: number): number | undefined {
    const argument = this.#context.number(delay);
    const waitMs = this.#callForNumber(this.#roots.dueIn, argument);
    this.#context.free(argument);
    return waitMs >= 0 ? waitMs : undefined;
  }

  #callForNumber(callee: number, ...args: number[]): number {
    const value = this.#context.call(callee, ...args);
    const number = this.#context.readNumber(value);
    this.#context.free(value);
    return number;
  }

  #runJobs(): void {
    const { ffi } = this.#instance;
    // A job that throws stops the run of jobs. Only a script that broke its own promises has one.
    while (ffi.QTS_IsJobPending(this.#roots.runtime)) {
      this.#context.free(ffi.QTS_ExecutePendingJob(this.#roots.runtime, -1, this.#roots.argv));
      this.#checkMemory();
    }
  }

  /** Runs every job that is ready, then gives what `Guest.advance` gives. */
  advance(): number {
    this.#runJobs();
    const next = this.#callForNumber(this.#roots.advance);
    this.#checkMemory();
    return next;
  }

  /** Running out of memory is final, even if the script catches it: the engine may have dropped work on the way. */
  #checkMemory(): void {
    if (this.heap.exhausted) throw new GuestError('InternalError: out of memory');
  }

  #tick(): void {
    this.#checkMemory();
    this.driver.tick();
  }

  #answer(id: number, argc: number, argv: number): number {
    this.#checkMemory();
    const context = this.#context;
    const read = (index: number): string => (index < argc ? context.readString(argv + index * VALUE_BYTES) : '');
    if (id === LIBRARY_FUNCTION) return this.#callLibrary(argv);
    if (id === TIME_FUNCTION) return context.number(Date.now());
    if (id === LOAD_FUNCTION) return this.#load(read(0));
    const answer = this.driver[HOST_FUNCTIONS[id]!](read(0), read(1), read(2), read(3));
    return answer === undefined ? 0 : context.string(answer);
  }

  /** Runs a function of the standard library, and gives its value or throws its failure into the guest. */
  #callLibrary(argv: number): number {
    const [name, input, options] = [0, 1, 2].map((index) => textOrBytesAt(this.heap.bytes, argv + index * VALUE_BYTES));
    const fail = (failure: LibraryFailure): number => this.#context.throwing(JSON.stringify(failure));
    if (input === undefined) return fail({ name: 'TypeError', message: 'The library takes text or bytes.' });
    const answer = this.driver.library(String(name), input, String(options));
    if ('failure' in answer) return fail(answer.failure);
    if ('neededBytes' in answer) return fail(this.driver.noRoom(answer.neededBytes));
    const { value, heapBytes } =
      answer.value instanceof Uint8Array
        ? { value: this.#context.bytes(answer.value), heapBytes: answer.value.length }
        : this.#build((inbox) => writeData(inbox, answer.value));
    return value ?? fail(this.driver.noRoom(heapBytes));
  }

  #load(name: string): number {
    const bundle = this.#context.evaluate(guestBundle(`lazy/${name}`), name);
    return this.#context.call(bundle, this.#roots.host);
  }

  #track(promise: bigint, reason: bigint, handled: number): void {
    const { scratch, onRejection } = this.#roots;
    this.heap.bytes.writeBigInt64LE(promise, scratch);
    this.heap.bytes.writeBigInt64LE(reason, scratch + VALUE_BYTES);
    const context = this.#context;
    const flag = context.number(handled);
    context.free(context.call(onRejection, scratch, scratch + VALUE_BYTES, flag));
    context.free(flag);
  }
}
