/** The guest's side of the standard library's way to the host. Only lazy bundles import it. */
import type { LibraryFailure } from './bridge.ts';
import { define } from './define.ts';
import { host, nativeParse, nativeStringify } from './host.ts';

export type Bytes = ArrayBuffer | ArrayBufferView;
export type Data = string | Bytes;

const ERRORS: Record<string, ErrorConstructor> = { RangeError, SyntaxError, TypeError };

export const isBytes = (value: unknown): value is Bytes => ArrayBuffer.isView(value) || value instanceof ArrayBuffer;

/** The same memory, not a copy. */
export function viewOf(bytes: Bytes): Uint8Array<ArrayBuffer> {
  if (!ArrayBuffer.isView(bytes)) return new Uint8Array(bytes);
  return new Uint8Array(bytes.buffer as ArrayBuffer, bytes.byteOffset, bytes.byteLength);
}

export function wrongInput(user: string, wanted: string, given: unknown): TypeError {
  if (given instanceof Promise) return new TypeError(`${user} was given a promise. Put \`await\` before the call.`);
  const type = Array.isArray(given) ? 'an array' : typeof given === 'object' ? 'an object' : `a ${typeof given}`;
  return new TypeError(`${user} takes ${wanted}, and was given ${given == null ? given : type}.`);
}

export function checkedData(user: string, value: unknown): Data {
  if (typeof value === 'string' || isBytes(value)) return value;
  throw wrongInput(user, 'text or bytes', value);
}

/** Runs one of the library's functions on the host, which reads `input` where it lies. Bytes come back as an `ArrayBuffer`. */
export function callLibrary<T>(functionName: string, input: Data, options: unknown = null): T {
  // The engine keeps joined strings in pieces, until they are sliced.
  const whole = typeof input === 'string' ? input.slice() : viewOf(input);
  try {
    return host.library(functionName, whole, nativeStringify(options).slice()) as T;
  } catch (thrown) {
    if (typeof thrown !== 'string') throw thrown;
    const { name, message, code } = nativeParse(thrown) as LibraryFailure;
    const error = new (ERRORS[name] ?? Error)(message);
    define(error, { name });
    throw code ? Object.assign(error, { code }) : error;
  }
}
