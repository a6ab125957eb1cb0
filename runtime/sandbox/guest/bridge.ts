/** What the two sides of the sandbox's wall offer each other. Only numbers, text and plain data cross it. */

/** The host's functions. A script can bend the guest code that calls them, so the host trusts no argument. */
export interface Host {
  /** Starts one of the operations that a script waits for. `Guest.settle` follows, also if it is refused. */
  request(id: number | string, operation: string, detailsJson: string, body: string): void;
  log(level: string, messageJson: string): void;
  /** Runs a service now. Gives `[value]`, or `{name, message}` for an error, as JSON. */
  ask(service: string, argumentsJson: string): string;
  /** Gives `MarkedJson` as the mark, then the text; nothing if there is no integer too large for a number. */
  markBigIntegers(json: string): string | undefined;
  /** Either text may be empty, for none. The failure is a `GuestFailure`. */
  finish(resultJson: string, failureJson: string): void;
}

export const HOST_FUNCTIONS = ['request', 'log', 'ask', 'markBigIntegers', 'finish'] as const;

export interface Guest {
  start(main: () => Promise<unknown>): void;
  /** `flags` is a `Reading`, plus `QUOTED` if the text had to cross as a JSON string. */
  settle(id: number, flags: number, text: string, bigIntegerMark: string): void;
  /** Called when no job is left. Gives `AGAIN`, `FINISHED`, or the milliseconds until a timer is to be fired. */
  advance(): number;
  /** The delay that the soonest timer was set with. A timer is known by that: the oldest with this delay is meant. */
  soonestDelay(): number;
  fire(delay: number): void;
  /** The milliseconds until a timer is due, or `NO_TIMER`. */
  dueIn(delay: number): number;
  onRejection(promise: unknown, reason: unknown, handled: number): void;
}

export const AGAIN = -1;
export const FINISHED = -2;
export const NO_TIMER = -1;

/** How the guest reads the text that settles a call. `text` is taken as it is, and so is data that the host has parsed. */
export const READINGS = { text: 0, json: 1, 'maybe-json': 2, failure: 3, rehearsed: 4 } as const;
export type Reading = keyof typeof READINGS;
export const QUOTED = 8;

/** The length of a mark for large integers, which is a UUID. */
export const MARK_LENGTH = 36;

/**
 * The details of a call. `raw` is for `mcp.callTool`, and `problem` says why the arguments could not be printed. With
 * `read` it is about resources or prompts, and `tool` is its operation.
 */
export type CallTarget = [server: string, tool: string, raw: boolean, problem?: string, read?: { target?: string }];

export interface CallFailure {
  code: string;
  message: string;
  server?: string;
  tool?: string;
}

export interface GuestFailure extends CallFailure {
  stack?: string;
  /** The calls that gave a string. Some text only begins like JSON. */
  strings?: number[];
}

/** What a function of the standard library gives: bytes or plain data, or the least memory that it lacked room for. */
export type LibraryAnswer = { value: unknown } | { neededBytes: number } | { failure: LibraryFailure };

export interface LibraryFailure {
  name: string;
  message: string;
  code?: 'too_large';
}

export const ZLIB_METHODS = [
  'gzip',
  'gunzip',
  'deflate',
  'inflate',
  'deflateRaw',
  'inflateRaw',
  'unzip',
  'brotliCompress',
  'brotliDecompress',
] as const;

/** The name that a script has in stack traces. */
export const SCRIPT_FILE = 'script.js';

/**
 * The guest's entry points that run before the image is taken. The most memory that compiling one takes sets the size of
 * the image, so what does not share state with the first is apart from it.
 */
export const PRELUDE = ['main', 'ambient'];
