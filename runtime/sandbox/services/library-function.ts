import { createRequire } from 'node:module';
import type { Room } from './room.ts';

/** Bytes are a view of the script's own memory, which holds only until the function returns. */
export type Input = string | Buffer;

/** One function of the standard library. It gives bytes or plain data, and `options` is whatever the guest sent. */
export type LibraryFunction = (input: Input, options: never, room: Room) => unknown;

/** A script waits for no promise here, so a library function loads its package with this, when it is first used. */
export const load = createRequire(import.meta.url);

/** A file's text, as people save it: UTF-8, or UTF-16 with a byte order mark. */
export function textOf(input: Input): string {
  if (typeof input === 'string') return input.startsWith('\ufeff') ? input.slice(1) : input;
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[input.toString('hex', 0, 2)] ?? 'utf-8';
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(input);
  } catch (cause) {
    const advice = 'Decode them first, as in new TextDecoder("latin1").decode(bytes).';
    throw new TypeError(`The bytes are not ${encoding} text. ${advice}`, { cause });
  }
}
