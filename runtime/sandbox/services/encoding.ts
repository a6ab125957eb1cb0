import type { LibraryFunction, Input } from './library-function.ts';

interface Decoding {
  encoding: string;
  fatal: boolean;
  ignoreBOM: boolean;
}

const bytesOf = (input: Input): Buffer => (typeof input === 'string' ? Buffer.from(input) : input);

export const ENCODING_FUNCTIONS = {
  encode: (text, encoding: BufferEncoding) => Buffer.from(String(text), encoding),

  byteLength: (text, encoding: BufferEncoding) => Buffer.byteLength(text, encoding),

  decode: (bytes, encoding: BufferEncoding) => bytesOf(bytes).toString(encoding),

  decodeText: (bytes, { encoding, fatal, ignoreBOM }: Decoding) =>
    new TextDecoder(encoding, { fatal, ignoreBOM }).decode(bytesOf(bytes)),

  encodingName: (label) => new TextDecoder(String(label)).encoding,

  atob: (text) => atob(String(text)),

  btoa(text) {
    if (!/[\u0100-\uffff]/.test(String(text))) return btoa(String(text));
    const advice = 'For UTF-8, use Buffer.from(text).toString("base64").';
    throw new DOMException(`btoa takes only characters up to U+00FF. ${advice}`, 'InvalidCharacterError');
  },

  /** These two refuse what `Buffer.from` would skip. */
  fromBase64(input, alphabet: string) {
    const text = String(input).replace(/[\t\n\f\r ]+/g, '');
    const digits = text.length % 4 === 0 ? text.replace(/==?$/, '') : text;
    const foreign = alphabet === 'base64url' ? /[^\w-]/ : /[^A-Za-z\d+/]/;
    if (digits.length % 4 === 1 || foreign.test(digits)) throw new SyntaxError(`The text is not ${alphabet}.`);
    return Buffer.from(digits, 'base64');
  },

  fromHex(input) {
    const text = String(input);
    if (text.length % 2 === 1 || /[^\da-f]/i.test(text)) throw new SyntaxError('The text is not pairs of hex digits.');
    return Buffer.from(text, 'hex');
  },
} satisfies Record<string, LibraryFunction>;
