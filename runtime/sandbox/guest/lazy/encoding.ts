/** The host converts. Bytes cross as a string with one character for each. */
import { ask } from '../host.ts';

type Bytes = ArrayBuffer | ArrayBufferView;

/** Few enough to pass as arguments. */
const CHUNK = 8192;

export const atob = (text: unknown): string => ask('atob', String(text));
export const btoa = (text: unknown): string => ask('btoa', String(text));

export class TextEncoder {
  readonly encoding = 'utf-8';

  encode(text: unknown = ''): Uint8Array {
    const characters = ask<string>('encodeText', String(text));
    const bytes = new Uint8Array(characters.length);
    for (let index = 0; index < bytes.length; index++) bytes[index] = characters.charCodeAt(index);
    return bytes;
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
  #held = '';
  #midStream = false;

  constructor(label: unknown = 'utf-8', options?: { fatal?: boolean; ignoreBOM?: boolean }) {
    this.encoding = ask('encodingName', String(label));
    this.fatal = Boolean(options?.fatal);
    this.ignoreBOM = Boolean(options?.ignoreBOM);
  }

  decode(input: Bytes = new ArrayBuffer(0), options?: { stream?: boolean }): string {
    const stream = Boolean(options?.stream);
    if (stream && this.encoding !== 'utf-8') throw new RangeError('Only UTF-8 can be decoded as a stream here.');
    const all = this.#held + toCharacters(input);
    const tail = Array.from(all.slice(-3), (character) => character.charCodeAt(0));
    const end = stream ? all.length - tail.length + wholeCharacters(tail) : all.length;
    const ignoreBOM = this.ignoreBOM || this.#midStream;
    this.#held = all.slice(end);
    this.#midStream = stream && (this.#midStream || end > 0);
    return ask('decodeText', all.slice(0, end), this.encoding, this.fatal, ignoreBOM);
  }
}

function toCharacters(input: Bytes): string {
  const isView = ArrayBuffer.isView(input);
  if (!isView && !(input instanceof ArrayBuffer)) throw new TypeError('decode takes a Uint8Array or an ArrayBuffer.');
  const bytes = isView ? new Uint8Array(input.buffer, input.byteOffset, input.byteLength) : new Uint8Array(input);
  const parts: string[] = [];
  for (let at = 0; at < bytes.length; at += CHUNK) {
    parts.push(Reflect.apply(String.fromCharCode, undefined, bytes.subarray(at, at + CHUNK)) as string);
  }
  return parts.join('');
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
