import { ask } from '../host.ts';

export const crypto = {
  randomUUID: (): string => ask('uuid'),

  getRandomValues<T extends ArrayBufferView>(array: T): T {
    new Uint8Array(array.buffer, array.byteOffset, array.byteLength).set(ask('randomBytes', array.byteLength));
    return array;
  },
};

for (const name of ['subtle', 'createHash', 'createHmac', 'randomBytes']) {
  Object.defineProperty(crypto, name, {
    get() {
      throw new TypeError(`crypto.${name} does not exist here: crypto has only randomUUID and getRandomValues.`);
    },
  });
}
