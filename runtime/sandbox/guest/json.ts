/** JSON that loses nothing: large integers keep their digits, and no collection turns into `{}`. */
import { MARK_LENGTH } from '../bridge.ts';
import { define } from './define.ts';
import { ask, host, nativeParse, nativeStringify } from './host.ts';

type Replacer = (this: unknown, key: string, value: unknown) => unknown;

const MISSING_AWAIT = 'A promise was used as a value. Put `await` before the call that made it.';

/** Set while a script's own replacer runs, which expects to see each value as it is. */
let asItIs = false;

/** Set while the result is printed, where a promise stands for its value. */
let onPromise: ((promise: Promise<unknown>) => unknown) | undefined;

/** `mark` starts each string that stands for a large integer. */
export function parseMarked(text: string, mark: string, reviver?: Replacer): unknown {
  if (!mark) return nativeParse(text, reviver);
  return nativeParse(text, function (key, value: unknown) {
    const item = typeof value === 'string' && value.startsWith(mark) ? BigInt(value.slice(MARK_LENGTH)) : value;
    return reviver ? reviver.call(this, key, item) : item;
  });
}

export function parse(text: unknown, reviver?: Replacer): unknown {
  const json = `${text as string}`;
  const marked = json.length < 16 ? undefined : host.markBigIntegers(json);
  if (marked === undefined) return nativeParse(json, reviver);
  return parseMarked(marked.slice(MARK_LENGTH), marked.slice(0, MARK_LENGTH), reviver);
}

/** The engine refuses a BigInt, so a value that holds one is printed again, with marks that become digits. */
export function stringify(value: unknown, replacer?: Replacer, space?: number): string | undefined {
  try {
    return nativeStringify(value, replacer, space);
  } catch (error) {
    if (!(error instanceof TypeError && error.message.includes('BigInt'))) throw error;
  }
  const mark = ask<string>('uuid');
  define(BigInt.prototype, {
    toJSON(this: bigint) {
      return mark + this;
    },
  });
  try {
    return nativeStringify(value, replacer, space).replace(new RegExp(`"${mark}(-?\\d+)"`, 'g'), '$1');
  } finally {
    Reflect.deleteProperty(BigInt.prototype, 'toJSON');
  }
}

function cuttingCycles(): Replacer {
  const holders: unknown[] = [];
  const originals: unknown[] = [];
  return function (key, value) {
    if (typeof value !== 'object' || value === null) return value;
    holders.length = originals.length = key === '' && holders.at(-1) !== this ? 0 : holders.lastIndexOf(this) + 1;
    const original = (this as Record<string, unknown>)[key];
    if (originals.includes(original)) return '[Circular]';
    holders.push(value);
    originals.push(original);
    return value;
  };
}

/** Prints a value for the caller. A cycle is cut, and `valueOfPromise` says what stands for a promise. */
export function toJson(value: unknown, valueOfPromise?: typeof onPromise): string | undefined {
  onPromise = valueOfPromise;
  try {
    return stringify(value);
  } catch {
    return stringify(value, cuttingCycles());
  } finally {
    onPromise = undefined;
  }
}

function printAs<T>(prototype: T & object, convert: (value: T) => unknown): void {
  define(prototype, {
    toJSON(this: T) {
      return asItIs ? this : convert(this);
    },
  });
}

function missingAwait(): never {
  throw new TypeError(MISSING_AWAIT);
}

export function installJson(): void {
  const toArray = (items: Iterable<unknown>): unknown[] => [...items];
  printAs(Map.prototype, (map) =>
    [...map.keys()].every((key) => typeof key === 'string') ? Object.fromEntries(map) : toArray(map),
  );
  printAs(Set.prototype, toArray);
  printAs(Iterator.prototype as Iterable<unknown>, toArray);
  printAs(Object.getPrototypeOf(Uint8Array.prototype) as Uint8Array, toArray);
  printAs(RegExp.prototype, String);
  printAs(Error.prototype, (error) => Object.assign({ name: error.name, message: error.message }, error));
  printAs(Promise.prototype, (promise) => (onPromise ?? missingAwait)(promise));
  define(Promise.prototype, { [Symbol.toPrimitive]: missingAwait });
  define(JSON, {
    parse,
    stringify(value: unknown, replacer?: Replacer, space?: number) {
      asItIs = typeof replacer === 'function';
      try {
        return stringify(value, replacer, space);
      } finally {
        asItIs = false;
      }
    },
  });
}
