/** What takes the place of a masked value: `[masked:KIND:HASH]`. */
import { hash } from 'node:crypto';

export const KINDS = ['email', 'card', 'field', 'pattern'] as const;
export type Kind = (typeof KINDS)[number];

/** In hex digits. Among 100,000 values, two share a hash once in 50,000 times. */
export const HASH_LENGTH = 12;

/** A piece of text that must be masked. */
export interface Finding {
  start: number;
  end: number;
  kind: Kind;
  /** The spelling that is hashed, if that is not the text's own, so that one value has one mark however it was written. */
  value?: string;
  /** Of a cell, where the row with its name starts. */
  headerStart?: number;
  /** Of a cell in a list, where its bracket is. */
  rowStart?: number;
  /** It is a value of JSON and no string, so its mark needs quotes. */
  isBare?: boolean;
}

/**
 * The key, whose length is fixed, stands in front of the value. That takes a third of an HMAC's time, and what an HMAC
 * adds is safety from extending a digest, of which too little is shown here.
 */
export function markOf(kind: Kind, value: string, key: string): string {
  return `[masked:${kind}:${hash('sha256', key + value).slice(0, HASH_LENGTH)}]`;
}
