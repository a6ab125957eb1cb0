import { ZLIB_METHODS } from '../bridge.ts';
import { checkedData, callLibrary } from '../library-call.ts';
import { load } from '../load.ts';
import type * as Buffers from './buffer.ts';

const { Buffer } = load<typeof Buffers>('buffer');

export const zlib: Record<string, unknown> = {
  crc32: (data: unknown, start = 0) => callLibrary('crc32', checkedData('zlib.crc32', data), start),
  constants: { Z_NO_COMPRESSION: 0, Z_BEST_SPEED: 1, Z_BEST_COMPRESSION: 9, Z_DEFAULT_COMPRESSION: -1 },
};

for (const method of ZLIB_METHODS) {
  const name = `${method}Sync`;
  zlib[name] = (data: unknown, options?: { level?: number }) =>
    new Buffer(callLibrary('zlib', checkedData(`zlib.${name}`, data), { method, level: options?.level }));
  zlib[method] = () => {
    throw new TypeError(`Use zlib.${name}(bytes), which gives a Buffer at once.`);
  };
}
