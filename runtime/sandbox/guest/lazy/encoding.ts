/** The host converts. */
import { isBytes, callLibrary, viewOf, wrongInput, type Bytes } from '../library-call.ts';

export const atob = (text: unknown): string => callLibrary('atob', String(text));
export const btoa = (text: unknown): string => callLibrary('btoa', String(text));

export class TextEncoder {
  readonly encoding = 'utf-8';

  encode(text: unknown = ''): Uint8Array {
    return viewOf(callLibrary('encode', String(text), 'utf8'));
  }

  encodeInto(text: string, target: Uint8Array): { read: number; written: number } {
    const bytes = this.encode(text);
    const fitting = bytes.subarray(0, wholeCharacters(bytes.subarray(0, target.length)));
    target.set(fitting);
    return { read: new TextDecoder('utf-8', { ignoreBOM: true }).decode(fitting).length, written: fitting.length };
  }
}

export class TextDecoder {
  readonly encoding: string;
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  /** In a stream: the start of a character that the next chunk will finish. */
  #held: number[] = [];
  #midStream = false;

  constructor(label: unknown = 'utf-8', options?: { fatal?: boolean; ignoreBOM?: boolean }) {
    this.encoding = callLibrary('encodingName', String(label));
    this.fatal = Boolean(options?.fatal);
    this.ignoreBOM = Boolean(options?.ignoreBOM);
  }

  decode(input: Bytes = new ArrayBuffer(0), options?: { stream?: boolean }): string {
    const stream = Boolean(options?.stream);
    if (stream && this.encoding !== 'utf-8') throw new RangeError('Only UTF-8 can be decoded as a stream here.');
    if (!isBytes(input)) throw wrongInput('TextDecoder.decode', 'bytes', input);
    const all = joined(this.#held, viewOf(input));
    const end = stream ? wholeCharacters(all) : all.length;
    const ignoreBOM = this.ignoreBOM || this.#midStream;
    this.#held = [...all.subarray(end)];
    this.#midStream = stream && (this.#midStream || end > 0);
    return callLibrary('decodeText', all.subarray(0, end), { encoding: this.encoding, fatal: this.fatal, ignoreBOM });
  }
}

function joined(start: number[], rest: Uint8Array): Uint8Array {
  if (start.length === 0) return rest;
  const all = new Uint8Array(start.length + rest.length);
  all.set(start);
  all.set(rest, start.length);
  return all;
}

/** How many of these bytes come before an unfinished UTF-8 character at their end. */
function wholeCharacters(bytes: ArrayLike<number>): number {
  for (let back = 1; back <= Math.min(3, bytes.length); back++) {
    // A first byte has as many leading ones as its character has bytes, and a following byte has one.
    const ones = Math.clz32(~bytes[bytes.length - back]! << 24);
    if (ones !== 1) return ones > back ? bytes.length - back : bytes.length;
  }
  return bytes.length;
}
