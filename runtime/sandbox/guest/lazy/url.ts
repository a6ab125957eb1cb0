/** The host's own parser does the work, so these agree with Node on every input. */
import { ask } from '../host.ts';

type Pair = [name: string, value: string];
type Parts = Record<string, string>;

const SETTABLE = ['href', 'protocol', 'username', 'password', 'host', 'hostname', 'port', 'pathname', 'search', 'hash'];

const toText = (value: unknown): string => String(value).toWellFormed();

/** The hooks that tie a URL to its parameters, in both directions. */
let readQuery: (params: URLSearchParams, query: string) => void;
let observe: (params: URLSearchParams, onChange: () => void) => void;

export class URLSearchParams {
  #pairs: Pair[] = [];
  #onChange?: () => void;

  static {
    readQuery = (params, query) => void (params.#pairs = query ? ask('parseQuery', query) : []);
    observe = (params, onChange) => void (params.#onChange = onChange);
  }

  constructor(init?: string | Iterable<Iterable<unknown>> | Record<string, unknown> | null) {
    if (typeof init !== 'object' || init === null) readQuery(this, toText(init ?? ''));
    else this.#pairs = Array.from(Symbol.iterator in init ? init : Object.entries(init), toPair);
  }

  get size(): number {
    return this.#pairs.length;
  }

  get(name: unknown): string | null {
    return this.#pairs.find(matching(name))?.[1] ?? null;
  }

  getAll(name: unknown): string[] {
    return this.#pairs.filter(matching(name)).map(([, value]) => value);
  }

  has(name: unknown, value?: unknown): boolean {
    return this.#pairs.some(matching(name, value));
  }

  append(name: unknown, value: unknown): void {
    this.#pairs.push(toPair([name, value]));
    this.#onChange?.();
  }

  set(name: unknown, value: unknown): void {
    const first = this.#pairs.findIndex(matching(name));
    this.delete(name);
    this.#pairs.splice(first === -1 ? this.size : first, 0, toPair([name, value]));
  }

  delete(name: unknown, value?: unknown): void {
    const matches = matching(name, value);
    this.#pairs = this.#pairs.filter((pair) => !matches(pair));
    this.#onChange?.();
  }

  sort(): void {
    this.#pairs.sort(([a], [b]) => (a < b ? -1 : a > b ? 1 : 0));
    this.#onChange?.();
  }

  forEach(visit: (value: string, name: string, params: this) => void, self?: unknown): void {
    for (const [name, value] of this) visit.call(self, value, name, this);
  }

  *entries(): Generator<Pair> {
    for (let index = 0; index < this.size; index++) yield [...this.#pairs[index]!];
  }

  *keys(): Generator<string> {
    for (const [name] of this) yield name;
  }

  *values(): Generator<string> {
    for (const [, value] of this) yield value;
  }

  [Symbol.iterator](): Generator<Pair> {
    return this.entries();
  }

  toString(): string {
    return ask('printQuery', this.#pairs);
  }

  /** Node has none, and prints `{}`. */
  toJSON(): string {
    return this.toString();
  }
}

export class URL {
  declare href: string;
  #parts: Parts;
  #params?: URLSearchParams;
  /** The parameters have changed since `#parts` was made. Printing them at each change would be quadratic. */
  #stale = false;

  static {
    for (const name of [...SETTABLE, 'origin']) {
      function get(this: URL): string | undefined {
        return this.#current()[name];
      }
      function set(this: URL, value: unknown): void {
        this.#parts = ask('changeUrl', this.#current().href, name, toText(value));
        if (this.#params) readQuery(this.#params, this.#parts.search!);
      }
      Object.defineProperty(this.prototype, name, name === 'origin' ? { get } : { get, set });
    }
  }

  constructor(url: unknown, base?: unknown) {
    this.#parts = ask('parseUrl', toText(url), base === undefined ? null : toText(base));
  }

  static parse(url: unknown, base?: unknown): URL | null {
    return tryParse(url, base);
  }

  static canParse(url: unknown, base?: unknown): boolean {
    return tryParse(url, base) !== null;
  }

  get searchParams(): URLSearchParams {
    if (!this.#params) {
      this.#params = new URLSearchParams(this.#parts.search);
      observe(this.#params, () => (this.#stale = true));
    }
    return this.#params;
  }

  toString(): string {
    return this.href;
  }

  toJSON(): string {
    return this.href;
  }

  #current(): Parts {
    if (this.#stale) this.#parts = ask('changeUrl', this.#parts.href, 'search', this.searchParams.toString());
    this.#stale = false;
    return this.#parts;
  }
}

function tryParse(url: unknown, base: unknown): URL | null {
  try {
    return new URL(url, base);
  } catch (error) {
    if (error instanceof TypeError) return null;
    throw error;
  }
}

function toPair(items: Iterable<unknown>): Pair {
  const pair = typeof items === 'string' ? [] : Array.from(items, toText);
  if (pair.length !== 2) throw new TypeError('Each query pair must be [name, value].');
  return pair as Pair;
}

function matching(name: unknown, value?: unknown): (pair: Pair) => boolean {
  const [wantedName, wantedValue] = toPair([name, value]);
  return (pair) => pair[0] === wantedName && (value === undefined || pair[1] === wantedValue);
}
