/** Masks text and JSON. JSON stays JSON, also where it stands inside a text, and keeps every character that is not masked. */
import type { Mask } from '../../api/snapshot.ts';
import { JsonScanner, type Token } from '../../base/json-text.ts';
import { LENIENT } from '../../base/json.ts';
import { CLUE, cluesIn } from './clues.ts';
import { SHORTEST_CARD } from './detectors.ts';
import { Edits } from './edits.ts';
import { editInBase64 } from './encodings.ts';
import { endOf, REST_OF_LINE } from './field-values.ts';
import { MaskFailed } from './failed.ts';
import { namesOf } from './fields.ts';
import { DETECTORS, finderOf, findersOf, findInPlain, findWith, type Finder } from './finders.ts';
import { cluesAround, findOutside, nextJson, type Piece } from './json-pieces.ts';
import { JsonTables } from './json-tables.ts';
import { markOf, type Finding, type Kind } from './marks.ts';
import type { Names } from './names.ts';
import { depthAround, editToken, walked, type Walk } from './walk.ts';

/** How often a text may be quoted or encoded inside another. Each level is one more pass. */
const MAX_LEVELS = 12;
/** A mark can be thirty times as long as what it hides. */
const MAX_MARKS = 1_000_000;
const LONGEST_PRINTED_NAME = 512;
const MAX_KEYS_KEPT = 4096;
const FLOAT = /[.eE]/;

/** What becomes of a key. */
interface Key {
  /** As it was first printed, with its quotes. */
  printed: string;
  masked: string | undefined;
  isField: boolean;
  /** The key that last followed it. */
  next?: Key;
}

/** With patterns, this must run on a thread that can be killed. Without, its time is linear. */
export class Masker {
  /** How many marks it has made. */
  marks = 0;
  readonly #key: string;
  readonly #fields?: Names;
  readonly #detectors: Finder[];
  readonly #finders: Finder[];
  /** A text with none of these clues needs no further look. */
  readonly #wanted: number;
  /** Rows repeat their keys, and in the same order. */
  readonly #keys = new Map<string, Key>();
  #lastKey?: Key;
  #level = 0;

  constructor({ detect, fields: names, patterns }: Mask, key: string) {
    const fields = (this.#fields = names.length > 0 ? namesOf(names) : undefined);
    this.#key = key;
    this.#detectors = detect.map((kind) => DETECTORS[kind]);
    this.#finders = [...this.#detectors, ...patterns.map(finderOf), ...(fields ? findersOf(fields) : [])];
    this.#wanted = this.#finders.reduce((clues, { clue }) => clues | clue, CLUE.escapeOrJson | CLUE.base64);
  }

  text(text: string): string {
    const edits = new Edits();
    this.#edit(text, cluesIn(text), edits);
    return edits.appliedTo(text);
  }

  /** A file in base64. One that is not a text, such as an image, stays as it is. */
  file(base64: string): string {
    return this.word(editInBase64(base64, true, this.#inside) ?? base64);
  }

  /** For a word of the protocol, which a loose pattern must not touch. */
  word(text: string): string {
    return this.#plain(text, this.#detectors);
  }

  /** Masks the value that `first` starts, and reads on to its end. */
  value(walk: Walk, first: Token): void {
    const [start, since] = [walk.scanner.start, walk.edits.next];
    try {
      this.#tokens(walk, first);
    } finally {
      if (walk.hasName) this.#tables(walk, start, since);
    }
  }

  #tokens(walk: Walk, first: Token): void {
    const { scanner } = walk;
    const depth = depthAround(scanner, first);
    for (let token = first; ; token = scanner.next()) {
      if (token === 'key') this.key(walk);
      else if (token === 'number') this.#number(walk);
      else if (token !== 'literal') {
        if (token === 'string') this.#string(walk);
        walk.sureUpTo = scanner.end;
      }
      if (scanner.depth === depth) return;
    }
  }

  /** Masks the key that was just read. If it names a field, its value is masked and read too, and this gives true. */
  key(walk: Walk): boolean {
    const { scanner, edits } = walk;
    const last = this.#lastKey;
    const key = last?.next && scanner.token === last.next.printed ? last.next : this.#keyAt(scanner);
    if (last) last.next = key;
    this.#lastKey = this.#keys.size < MAX_KEYS_KEPT ? key : undefined;
    if (key.masked) edits.addString(scanner.start, scanner.end, key.masked);
    if (key.isField) this.#field(walk, scanner.next());
    return key.isField;
  }

  #keyAt({ string: name, token: printed }: JsonScanner): Key {
    let key = this.#keys.get(name);
    if (key) return key;
    const text = this.text(name);
    key = {
      printed,
      masked: text === name ? undefined : text,
      isField: this.#fields?.has(name) ?? false,
    };
    if (this.#keys.size < MAX_KEYS_KEPT) this.#keys.set(name, key);
    return key;
  }

  readonly #inside = (text: string): string => this.text(text);

  #string(walk: Walk): void {
    const { scanner, edits } = walk;
    const { text: json, start, end } = scanner;
    const clues = cluesIn(json, start + 1, end - 1);
    const mayBeName =
      end - start < LONGEST_PRINTED_NAME && (clues & CLUE.escapeOrJson || this.#fields?.mayEndAt(json, end - 1));
    if (mayBeName && this.#fields?.has(scanner.string)) walk.hasName = true;
    if (!(clues & this.#wanted)) return;
    const printed = json.slice(start + 1, end - 1);
    const text = clues & CLUE.escapeOrJson ? scanner.string : printed;
    const since = edits.enterString();
    this.#edit(text, text.length === printed.length ? clues : cluesIn(text), edits);
    edits.leaveString(since, printed, start + 1);
  }

  /** The whole value becomes one mark. An address or a card gets the one that it has elsewhere, so that they join. */
  #field(walk: Walk, first: Token): void {
    const { scanner, edits } = walk;
    const { start } = scanner;
    const depth = depthAround(scanner, first);
    let token = first;
    let value = token === 'string' ? scanner.string : scanner.token;
    if (token === 'literal' && value === 'null') return;
    while (scanner.depth > depth) {
      token = scanner.next();
      value += token === 'key' || token === 'string' ? JSON.stringify(scanner.string) : `${scanner.token},`;
    }
    const whole = findWith(this.#detectors, value).find((found) => found.end - found.start === value.length);
    const mark = this.#mark(whole?.kind ?? 'field', whole?.value ?? value);
    const { end } = scanner;
    if (token === 'string') edits.add(start + 1, end - 1, mark);
    else edits.addString(start, end, mark);
    if (token !== 'number') walk.sureUpTo = scanner.end;
  }

  /** Reads the value at `from` again, for the fields that it names in values. */
  #tables(walk: Walk, from: number, since: number): void {
    const { edits } = walk;
    const { text } = walk.scanner;
    const scanner = new JsonScanner(text, Infinity, LENIENT);
    const inTables = edits.next;
    let covered = 0;
    for (const start of new JsonTables(scanner.restartAt(from), this.#fields!.has).read()) {
      if (start < covered) continue;
      try {
        this.#field({ ...walk, scanner }, scanner.restartAt(start).next());
        covered = scanner.end;
      } catch (error) {
        if (!(error instanceof SyntaxError)) throw error;
        covered = endOf(REST_OF_LINE, text, scanner.start);
        if (covered > start) edits.add(start, covered, this.#mark('field', text.slice(start, covered)));
      }
    }
    edits.merge(since, inTables);
    walk.sureUpTo = Math.max(walk.sureUpTo, covered);
    walk.hasName = false;
  }

  /** A number that is masked becomes a string. Some languages print a card's as `4.111111111111111e15`. */
  #number(walk: Walk): void {
    const { start, end } = walk.scanner;
    if (end - start < SHORTEST_CARD && !(this.#wanted & CLUE.any)) return;
    const { token } = walk.scanner;
    const isWholeFloat = token.length >= SHORTEST_CARD && FLOAT.test(token) && Number.isInteger(Number(token));
    editToken(walk, isWholeFloat ? String(Number(token)) : token, this.#digits);
  }

  readonly #digits = (text: string): string => this.#plain(text, this.#finders);

  #plain(text: string, finders: Finder[]): string {
    const found = findWith(finders, text);
    if (found.length === 0) return text;
    const edits = new Edits();
    this.#markAll(text, found, edits);
    return edits.appliedTo(text);
  }

  #edit(text: string, clues: number, edits: Edits): void {
    const mayHoldMore = clues & CLUE.escapeOrJson;
    if (!mayHoldMore && !(clues & CLUE.base64)) return this.#markAll(text, findWith(this.#finders, text, clues), edits);
    if (++this.#level > MAX_LEVELS) throw new MaskFailed(`it has text within text over ${MAX_LEVELS} levels deep`);
    const encoded = clues & CLUE.base64 ? editInBase64(text, false, this.#inside) : undefined;
    if (encoded !== undefined) edits.add(0, text.length, this.#plain(encoded, this.#finders));
    else if (mayHoldMore) this.#editMixed(text, edits);
    else this.#markAll(text, findWith(this.#finders, text, clues), edits);
    this.#level--;
  }

  /** Each piece of JSON in the text is masked as such, as far as it goes, and the rest as plain text. */
  #editMixed(text: string, edits: Edits): void {
    const since = edits.next;
    const pieces: Piece[] = [];
    const walk: Walk = { scanner: new JsonScanner(text, Infinity, LENIENT), edits, sureUpTo: 0, hasName: false };
    for (let from = 0, start; (start = nextJson(text, from)) !== undefined;) {
      this.#walkFrom(start, walk);
      if (start === 0 && walk.sureUpTo >= text.trimEnd().length) return;
      pieces.push([start, walk.sureUpTo, walk.scanner.depth === 0 && '[{'.includes(text[start]!)]);
      from = Math.max(walk.scanner.start, walk.sureUpTo, start + 1);
    }
    const inPlain = edits.next;
    const clues = cluesAround(text, pieces);
    const finders = this.#finders.filter(({ clue }) => clue & clues);
    const found = findOutside(pieces, text, (plain) => findInPlain(finders, plain));
    this.#markAll(text, found, edits);
    edits.merge(since, inPlain);
  }

  #walkFrom(start: number, walk: Walk): void {
    const since = walk.edits.next;
    walk.sureUpTo = start;
    try {
      this.value(walk, walk.scanner.restartAt(start).next());
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
    }
    walk.edits.dropBeyond(walk.sureUpTo, since);
  }

  /** They are in order. Where some overlap, the first stands for all that they cover. */
  #markAll(text: string, found: Finding[], edits: Edits): void {
    let covered = 0;
    for (const { start, end, kind, value, isBare } of found) {
      if (start < covered) edits.extendTo(end);
      else edits[isBare ? 'addString' : 'add'](start, end, this.#mark(kind, value ?? text.slice(start, end)));
      covered = Math.max(covered, end);
    }
  }

  #mark(kind: Kind, value: string): string {
    if (++this.marks > MAX_MARKS) throw new MaskFailed(`it has over ${MAX_MARKS} values to mask`);
    return markOf(kind, value, this.#key);
  }
}

/** Masks a text, and any JSON in it. It throws `MaskFailed`. */
export function maskText(text: string, mask: Mask, key: string): string {
  return new Masker(mask, key).text(text);
}

/** Masks JSON that is all data, such as a call's arguments. It throws `MaskFailed`, or a `SyntaxError` for other text. */
export function maskJson(json: string, mask: Mask, key: string): string {
  const masker = new Masker(mask, key);
  return walked(json, (walk, first) => masker.value(walk, first));
}
