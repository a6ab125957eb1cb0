import { checkedData, callLibrary, viewOf, type Data } from '../library-call.ts';
import { ask } from '../host.ts';
import { load } from '../load.ts';
import type * as Buffers from './buffer.ts';

type Algorithm = string | { name: string; hash?: Algorithm };

const ONLY_HASHES = 'crypto has hashes, HMAC and random values here, and no ciphers or public keys.';
/** The most that the host gives at once. */
const RANDOM_BYTES = 65_536;

const buffers = (): typeof Buffers.Buffer => load<typeof Buffers>('buffer').Buffer;
const nameOf = (algorithm?: Algorithm): string => String(typeof algorithm === 'object' ? algorithm.name : algorithm);

function hexOf(user: string, data: unknown): string {
  return callLibrary('decode', checkedData(user, data), 'hex');
}

function hash(user: string, algorithm: Algorithm, data: unknown, key?: string): ArrayBuffer {
  return callLibrary('hash', checkedData(user, data), { algorithm: nameOf(algorithm), key });
}

function printed(digest: ArrayBuffer, encoding?: string): unknown {
  return encoding && encoding !== 'buffer' ? callLibrary('decode', digest, encoding) : buffers().from(digest);
}

/** The host keeps nothing between calls, so the parts wait here. */
class Hash {
  readonly #parts: Data[] = [];
  readonly #algorithm: string;
  readonly #key?: string;

  constructor(algorithm: string, key?: string) {
    this.#algorithm = algorithm;
    this.#key = key;
  }

  update(data: unknown, encoding?: string): this {
    const part = checkedData('update', data);
    if (typeof part !== 'string') this.#parts.push(viewOf(part).slice());
    else this.#parts.push(encoding ? callLibrary<ArrayBuffer>('encode', part, encoding) : part);
    return this;
  }

  digest(encoding?: string): unknown {
    const parts = this.#parts;
    const bytesOf = (part: Data): Uint8Array =>
      viewOf(typeof part === 'string' ? callLibrary('encode', part, 'utf8') : part);
    const whole = parts.length === 1 ? parts[0] : buffers().concat(parts.map(bytesOf));
    return printed(hash('digest', this.#algorithm, whole, this.#key), encoding);
  }
}

/** Each key's bytes, in hex. */
const secrets = new WeakMap<object, string>();

async function sign(
  algorithm: Algorithm,
  key: { algorithm: { hash: Algorithm } },
  data: unknown,
): Promise<ArrayBuffer> {
  if (nameOf(algorithm).toUpperCase() !== 'HMAC') throw new TypeError(ONLY_HASHES);
  if (!secrets.has(key)) throw new TypeError('The key comes from `await crypto.subtle.importKey("raw", …)`.');
  return hash('crypto.subtle.sign', key.algorithm.hash, data, secrets.get(key));
}

const subtle = {
  digest: async (algorithm: Algorithm, data: unknown) => hash('crypto.subtle.digest', algorithm, data),

  async importKey(format: string, bytes: unknown, algorithm: Algorithm, extractable: boolean, usages: string[]) {
    if (nameOf(algorithm).toUpperCase() !== 'HMAC') throw new TypeError(ONLY_HASHES);
    if (format !== 'raw' || typeof algorithm !== 'object' || !algorithm.hash) {
      throw new TypeError('Write importKey("raw", bytes, {name: "HMAC", hash: "SHA-256"}, false, ["sign"]).');
    }
    const key = {
      type: 'secret',
      algorithm: { name: 'HMAC', hash: { name: nameOf(algorithm.hash) } },
      extractable,
      usages,
    };
    secrets.set(key, hexOf('crypto.subtle.importKey', bytes));
    return key;
  },

  sign,

  verify: async (algorithm: Algorithm, key: Parameters<typeof sign>[1], signature: unknown, data: unknown) =>
    crypto.timingSafeEqual(signature, await sign(algorithm, key, data)),
};

/** The web's `crypto` and Node's module in one, since a script may expect either. */
export const crypto = {
  subtle,
  randomUUID: (): string => ask('uuid'),

  getRandomValues<T extends ArrayBufferView>(array: T): T {
    viewOf(array).set(ask('randomBytes', array.byteLength));
    return array;
  },

  randomBytes(size: number): unknown {
    const bytes = buffers().alloc(size);
    for (let at = 0; at < size; at += RANDOM_BYTES) crypto.getRandomValues(bytes.subarray(at, at + RANDOM_BYTES));
    return bytes;
  },

  createHash: (algorithm: string) => new Hash(algorithm),
  createHmac: (algorithm: string, key: unknown) => new Hash(algorithm, hexOf('crypto.createHmac', key)),
  hash: (algorithm: string, data: unknown, encoding = 'hex') => printed(hash('crypto.hash', algorithm, data), encoding),

  /** How far the digests of two values agree says nothing of the values. */
  timingSafeEqual(a: unknown, b: unknown): boolean {
    const [first, second] = [a, b].map((data) => printed(hash('crypto.timingSafeEqual', 'sha256', data), 'hex'));
    return first === second;
  },
};

Object.defineProperty(crypto, 'webcrypto', { value: crypto });
