/** The methods of `Uint8Array` that the engine lacks. */
import { callLibrary, wrongInput } from '../library-call.ts';

interface Options {
  alphabet?: string;
  omitPadding?: boolean;
}

function alphabetOf({ alphabet = 'base64' }: Options = {}): string {
  if (alphabet === 'base64' || alphabet === 'base64url') return alphabet;
  throw new TypeError('The alphabet is "base64" or "base64url".');
}

function bytesFrom(method: string, text: unknown, alphabet?: string): Uint8Array {
  if (typeof text !== 'string') throw wrongInput(`Uint8Array.${method}`, 'text', text);
  return new Uint8Array(callLibrary<ArrayBuffer>(method, text, alphabet));
}

export const fromBase64 = (text: unknown, options?: Options): Uint8Array =>
  bytesFrom('fromBase64', text, alphabetOf(options));
export const fromHex = (text: unknown): Uint8Array => bytesFrom('fromHex', text);

export function toBase64(this: Uint8Array, options?: Options): string {
  const text = callLibrary<string>('decode', this, alphabetOf(options));
  const digits = Math.ceil((this.length * 4) / 3);
  return options?.omitPadding ? text.slice(0, digits) : text.padEnd(Math.ceil(digits / 4) * 4, '=');
}

export function toHex(this: Uint8Array): string {
  return callLibrary('decode', this, 'hex');
}
