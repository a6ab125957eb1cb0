/** Node's `Buffer`. The host converts text, and the rest is done here. */
import { define } from '../define.ts';
import { isBytes, callLibrary, viewOf, wrongInput, type Bytes } from '../library-call.ts';

type Value = string | number | Uint8Array;

const ENCODING = /^(?:utf-?8|utf-?16le|ucs-?2|latin1|binary|ascii|base64(?:url)?|hex)$/i;

const encode = (text: string, encoding: unknown): ArrayBuffer =>
  callLibrary('encode', text, typeof encoding === 'string' ? encoding : 'utf8');

/** The engine's search for text is native, and one character for each byte keeps the places. */
const latin1 = (bytes: Bytes): string => callLibrary('decode', bytes, 'latin1');

function bytesOf(value: Value, encoding?: string): Uint8Array {
  if (typeof value === 'number') return Uint8Array.of(value);
  return typeof value === 'string' ? viewOf(encode(value, encoding)) : value;
}

// The signatures of some members differ from those of Uint8Array, as they do in Node.
const Base = Uint8Array as unknown as new (
  ...args: unknown[]
) => Omit<Uint8Array<ArrayBuffer>, 'fill' | 'indexOf' | 'lastIndexOf' | 'includes' | 'slice' | 'toString'>;
const plain = (buffer: Buffer): Uint8Array => viewOf(buffer);

export class Buffer extends Base {
  constructor(source?: unknown, ...rest: unknown[]) {
    super(...(typeof source === 'string' ? [encode(source, rest[0])] : [source, ...rest]));
  }

  static from(source: unknown, ...rest: unknown[]): Buffer {
    if (typeof source === 'string' || source instanceof ArrayBuffer) return new Buffer(source, ...rest);
    const { type, data, length } = (source instanceof Promise ? {} : Object(source)) as Record<string, unknown>;
    if (typeof length === 'number') return new Buffer(source);
    if (type === 'Buffer' && Array.isArray(data)) return new Buffer(data);
    throw wrongInput('Buffer.from', 'text, bytes or an array of numbers', source);
  }

  static alloc(size: number, value?: Value, encoding?: string): Buffer {
    if (typeof size !== 'number') throw wrongInput('Buffer.alloc', 'a number', size);
    return value === undefined ? new Buffer(size) : new Buffer(size).fill(value, 0, size, encoding);
  }

  static allocUnsafe = (size: number): Buffer => Buffer.alloc(size);
  static isBuffer = (value: unknown): boolean => value instanceof Buffer;
  static isEncoding = (name: unknown): boolean => typeof name === 'string' && ENCODING.test(name);
  static compare = (a: Uint8Array, b: Uint8Array): number => Buffer.prototype.compare.call(a, b);

  static byteLength(value: unknown, encoding = 'utf8'): number {
    if (typeof value === 'string') return callLibrary('byteLength', value, encoding);
    if (isBytes(value)) return value.byteLength;
    throw wrongInput('Buffer.byteLength', 'text or bytes', value);
  }

  static concat(parts: Uint8Array[], length?: number): Buffer {
    if (!Array.isArray(parts)) throw wrongInput('Buffer.concat', 'an array of buffers', parts);
    for (const part of parts) if (!(part instanceof Uint8Array)) throw wrongInput('Buffer.concat', 'buffers', part);
    const whole = new Buffer(length ?? parts.reduce((sum, part) => sum + part.length, 0));
    parts.reduce((at, part) => at + Buffer.prototype.copy.call(part, plain(whole), at), 0);
    return whole;
  }

  override toString(encoding = 'utf8', start = 0, end = this.length): string {
    return callLibrary('decode', this.subarray(Math.max(0, start), Math.max(0, end)), encoding);
  }

  toJSON(): object {
    return { type: 'Buffer', data: [...this] };
  }

  slice(start?: number, end?: number): Uint8Array {
    return this.subarray(start, end);
  }

  equals(other: Uint8Array): boolean {
    return this.compare(other) === 0;
  }

  compare(other: Uint8Array, otherStart?: number, otherEnd?: number, start?: number, end?: number): number {
    if (!(other instanceof Uint8Array)) throw wrongInput('A comparison of buffers', 'bytes', other);
    const [mine, theirs] = [latin1(this.subarray(start, end)), latin1(other.subarray(otherStart, otherEnd))];
    return Number(mine > theirs) - Number(mine < theirs);
  }

  copy(target: Uint8Array, at = 0, start = 0, end = this.length): number {
    const part = this.subarray(start, end).subarray(0, Math.max(0, target.length - at));
    if (part.length > 0) target.set(part, at);
    return part.length;
  }

  /** `write(text, offset?, length?, encoding?)`, where the encoding may come early. */
  write(text: string, ...rest: unknown[]): number {
    const encoding = rest.find((item) => typeof item === 'string') ?? 'utf8';
    const [offset = 0, length = Infinity] = rest.filter((item) => typeof item === 'number');
    if (offset < 0 || offset > this.length) throw new RangeError(`The offset ${offset} is outside the buffer.`);
    const bytes = bytesOf(text, encoding);
    let count = Math.min(bytes.length, length, this.length - offset);
    // No part of a character is written.
    if (encoding.endsWith('8')) while (count > 0 && bytes[count]! >> 6 === 0b10) count--;
    else if (/16|ucs/i.test(encoding)) count -= count % 2;
    this.set(bytes.subarray(0, count), offset);
    return count;
  }

  fill(value: Value, ...rest: unknown[]): this {
    const pattern = bytesOf(
      value,
      rest.find((item) => typeof item === 'string'),
    );
    const part = plain(this).subarray(...rest.filter((item) => typeof item === 'number'));
    if (pattern.length <= 1) part.fill(pattern[0] ?? 0);
    else for (let index = 0; index < part.length; index++) part[index] = pattern[index % pattern.length]!;
    return this;
  }

  indexOf(value: Value, from?: number | string, encoding?: string): number {
    return search(plain(this), 'indexOf', value, from, encoding);
  }

  lastIndexOf(value: Value, from?: number | string, encoding?: string): number {
    return search(plain(this), 'lastIndexOf', value, from, encoding);
  }

  includes(value: Value, from?: number | string, encoding?: string): boolean {
    return this.indexOf(value, from, encoding) !== -1;
  }
}

function search(
  bytes: Uint8Array,
  method: 'indexOf' | 'lastIndexOf',
  value: Value,
  from?: number | string,
  encoding?: string,
): number {
  const wanted = bytesOf(value, typeof from === 'string' ? from : encoding);
  const step = method === 'indexOf' ? 1 : -1;
  const given = typeof from === 'number' ? from : step === 1 ? 0 : bytes.length;
  let at = given < 0 ? given + bytes.length : given;
  if (wanted.length === 0) return Math.min(Math.max(at, 0), bytes.length);
  if (step === 1) at = Math.max(at, 0);
  for (; at >= 0 && (at = bytes[method](wanted[0]!, at)) !== -1; at += step) {
    if (wanted.every((byte, index) => bytes[at + index] === byte)) return at;
  }
  return -1;
}

function viewAt(buffer: Buffer, offset: number, size: number): DataView {
  if (Number.isInteger(offset) && offset >= 0 && offset + size <= buffer.length) {
    return new DataView(buffer.buffer, buffer.byteOffset + offset, size);
  }
  throw new RangeError(`${size} bytes at offset ${offset} are outside a buffer of ${buffer.length}.`);
}

/** Node spells each unsigned type in two ways. */
function defineAccessors(type: string, methods: { read: unknown; write: unknown }): void {
  for (const name of [type, type.replace('UInt', 'Uint')]) {
    define(Buffer.prototype, { [`read${name}`]: methods.read, [`write${name}`]: methods.write });
  }
}

/** `fixedSize` is undefined for `readIntLE(offset, size)` and its siblings. */
function defineInteger(type: string, fixedSize?: number): void {
  const wrap = (size: number, value: bigint): bigint =>
    BigInt[type.includes('U') ? 'asUintN' : 'asIntN'](8 * size, value);
  const place = (size: number, index: number): number => (type.endsWith('LE') ? index : size - 1 - index);
  defineAccessors(type, {
    read(this: Buffer, offset = 0, given = 0) {
      const size = fixedSize ?? given;
      const view = viewAt(this, offset, size);
      let value = 0n;
      for (let index = size - 1; index >= 0; index--) value = (value << 8n) | BigInt(view.getUint8(place(size, index)));
      return size === 8 ? wrap(size, value) : Number(wrap(size, value));
    },
    write(this: Buffer, number: number | bigint, offset = 0, given = 0) {
      const size = fixedSize ?? given;
      const view = viewAt(this, offset, size);
      let value = typeof number === 'bigint' ? number : BigInt(Math.trunc(number) || 0);
      if (wrap(size, value) !== value) throw new RangeError(`${value} is out of range for ${type}.`);
      for (let index = 0; index < size; index++, value >>= 8n) view.setUint8(place(size, index), Number(value & 255n));
      return offset + size;
    },
  });
}

function defineFloat(type: string, size: 4 | 8): void {
  const kind = size === 4 ? 'Float32' : 'Float64';
  defineAccessors(type, {
    read(this: Buffer, offset = 0) {
      return viewAt(this, offset, size)[`get${kind}`](0, type.endsWith('LE'));
    },
    write(this: Buffer, value: number, offset = 0) {
      viewAt(this, offset, size)[`set${kind}`](0, value, type.endsWith('LE'));
      return offset + size;
    },
  });
}

for (const sign of ['Int', 'UInt']) defineInteger(`${sign}8`, 1);
for (const order of ['LE', 'BE']) {
  for (const sign of ['Int', 'UInt']) {
    defineInteger(sign + order);
    defineInteger(`${sign}16${order}`, 2);
    defineInteger(`${sign}32${order}`, 4);
    defineInteger(`Big${sign}64${order}`, 8);
  }
  defineFloat(`Float${order}`, 4);
  defineFloat(`Double${order}`, 8);
}
// The build renames a class that refers to itself.
Object.defineProperty(Buffer, 'name', { value: 'Buffer' });
