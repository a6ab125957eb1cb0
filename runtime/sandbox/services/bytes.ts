/** Hashes and compression. Native code cannot be interrupted, so only what takes linear time is offered. */
import { createHash, createHmac, getHashes } from 'node:crypto';
import type * as Zlib from 'node:zlib';
import { ZLIB_METHODS } from '../guest/bridge.ts';
import { load, type LibraryFunction } from './library-function.ts';
import { NoRoom } from './room.ts';

/** Higher levels save little, and can take many times as long. */
const MAX_LEVEL = 6;
const BROTLI_QUALITY = 4;

interface Compression {
  method: (typeof ZLIB_METHODS)[number];
  level?: number;
}

export const BYTES_FUNCTIONS = {
  /** With a key, which is in hex, it is an HMAC. */
  hash(data, { algorithm, key }: { algorithm: string; key?: string }) {
    const name = algorithm.toLowerCase().replace(/^sha-/, 'sha');
    if (!getHashes().includes(name)) {
      throw new TypeError(`There is no hash ${JSON.stringify(algorithm)}. Use SHA-256, SHA-512, SHA-1 or MD5.`);
    }
    return (key === undefined ? createHash(name) : createHmac(name, Buffer.from(key, 'hex'))).update(data).digest();
  },

  crc32: (data, start: number) => (load('node:zlib') as typeof Zlib).crc32(data, start),

  zlib(data, { method, level = MAX_LEVEL }: Compression, room) {
    if (!ZLIB_METHODS.includes(method)) throw new TypeError(`zlib has no ${method}.`);
    const zlib = load('node:zlib') as typeof Zlib;
    const params = method === 'brotliCompress' ? { [zlib.constants.BROTLI_PARAM_QUALITY]: BROTLI_QUALITY } : {};
    try {
      return zlib[`${method}Sync`](data, { level: Math.min(level, MAX_LEVEL), params, maxOutputLength: room.bytes });
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      if (code === 'ERR_BUFFER_TOO_LARGE') throw new NoRoom(room.bytes + 1);
      const advice = typeof data === 'string' ? ' It was given text: for base64, use Buffer.from(text, "base64").' : '';
      throw new Error(`zlib.${method}Sync: ${message}.${advice}`, { cause: error });
    }
  },
} satisfies Record<string, LibraryFunction>;
