/**
 * Finds a mask's field names in a text. Case does not count, nor do `_`, `-` and spaces: `dateOfBirth` is
 * `date_of_birth`. They are kept in a tree, since a regular expression for many takes seconds to compile.
 */
import { endOf, type Place } from './field-values.ts';

/** The table or object that a name belongs to, as in `user.ssn`. */
export const QUALIFIER = String.raw`(?:[\w.]{1,128}\.)?`;
const PART_OF_QUALIFIER = /\w{0,128}\./y;
const LONGEST_QUALIFIER = 129;
/** Markdown puts a backslash before `_`. */
const SEPARATOR = /\\?[-_ ]/y;
/** So many characters of each name are searched for. */
const OPENING = 3;

interface Node {
  isName: boolean;
  next: Map<number, Node>;
}

export class Names {
  readonly #root: Node = { isName: false, next: new Map() };
  readonly #opening: RegExp;
  readonly #endings = new Set<number>();

  constructor(names: string[]) {
    const openings = new Set<string>();
    for (const name of names) {
      const codes = (name.match(/[^-_ ]/gu) ?? name.split('')).map((character) => character.codePointAt(0)!);
      let node = this.#root;
      for (const code of codes.map(folded)) {
        if (!node.next.has(code)) node.next.set(code, { isName: false, next: new Map() });
        node = node.next.get(code)!;
      }
      node.isName = true;
      this.#endings.add(folded(codes.at(-1)!));
      const opening = codes.slice(0, OPENING).map((code) => `\\u{${code.toString(16)}}`);
      openings.add(opening.join(String.raw`[-_ \\]{0,2}`));
    }
    this.#opening = new RegExp([...openings].join('|'), 'giu');
  }

  readonly has = (key: string): boolean => {
    for (let start = 0, next; ; start = next) {
      const afterSeparator = endOf(SEPARATOR, key, start);
      if (this.#endAt(key, start) === key.length || this.#endAt(key, afterSeparator) === key.length) return true;
      next = endOf(PART_OF_QUALIFIER, key, start);
      if (next === start || next > LONGEST_QUALIFIER) return false;
    }
  };

  /** A quick look at the character before `end`, which spares most strings in JSON a test. */
  mayEndAt(text: string, end: number): boolean {
    const code = text.charCodeAt(end - 1);
    return code >= 0x80 || this.#endings.has(folded(code));
  }

  /** In order, and also where they are part of a word. Of those that start at one place, the longest counts. */
  placesIn(text: string): Place[] {
    const places: Place[] = [];
    const opening = this.#opening;
    opening.lastIndex = 0;
    for (let start; (start = opening.exec(text)?.index) !== undefined;) {
      const end = this.#endAt(text, start);
      if (end !== undefined) places.push({ start, end });
      opening.lastIndex = start + (text.codePointAt(start)! > 0xffff ? 2 : 1);
    }
    return places;
  }

  #endAt(text: string, start: number): number | undefined {
    let end: number | undefined;
    for (let at = start, node = this.#root, maySkip = false; at < text.length;) {
      const code = text.codePointAt(at)!;
      const next = node.next.get(folded(code));
      if (next) {
        node = next;
        at += code > 0xffff ? 2 : 1;
        if (node.isName) end = at;
        maySkip = node.next.size > 0;
      } else {
        const after = maySkip ? endOf(SEPARATOR, text, at) : at;
        if (after === at) break;
        at = after;
        maySkip = false;
      }
    }
    return end;
  }
}

function folded(code: number): number {
  if (code < 0x80) return code >= 0x41 && code <= 0x5a ? code + 0x20 : code;
  return String.fromCodePoint(code).toUpperCase().toLowerCase().codePointAt(0)!;
}
