/**
 * Finds a field's values in JSON that has its name as a value: a column in rows that are lists, and the value beside
 * a name, as in `{"name": "ssn", "value": 1}` and `["ssn", 1]`. Either may come before the name.
 */
import type { JsonScanner, Token } from '../../base/json-text.ts';
import { MaskFailed } from './failed.ts';
import { endOf } from './field-values.ts';
import { DATA, WORDS } from './text-tables.ts';

/** Each level that is open takes memory. */
const MAX_DEPTH = 2000;
const HEADER_KEY = /col(?:umn)?s|column|head(?:er|ing)|fields|schema|^meta$|row_?type|keys|names|^description$/i;
/** A list under one of these is the header, whatever it names. */
const SURE_HEADER_KEY = /^(?:cols|columns|column_?names)$/i;
/** Some services put each row in an object. */
const ROW_KEY = /^(?:f|row|values|cells|data)$/i;
const NAME_KEY = /name|key|field|label|title|column|attribute|property|^(?:id|k|type|system)$/i;
const VALUE_KEY = /values?$|^value(?!From)|^(?:v|val|old|new|fromString|toString)$/i;
const ONLY_WORDS = new RegExp(`"${WORDS}"`, 'uy');
const IS_DATA = new RegExp(`"?${DATA}`, 'y');

/** An array or an object that is being read. */
interface Open {
  isArray: boolean;
  parent: Open | undefined;
  /** The one that it stands under, if its parent is an object. */
  key: string;
  /** Where its items start, or the members that `VALUE_KEY` matches. */
  values: number[];
  /** The indexes of its items that name a field. For an object, any entry says that a member does. */
  names: number[];
  /** How many of its items are numbers, or texts that are not empty. */
  plain: number;
  /** A member that `NAME_KEY` matches names a field. */
  isNamed: boolean;
  /** Where the cells of the rows inside it start in `#cells`. */
  firstCell: number;
  /** Of a header inside it. An object has them until it is known to have the rows too. */
  columns?: Set<number>;
  /** Of a row in it that may be a header, or one like any other. Only what is more than words is hidden below it. */
  doubtfulColumns?: Set<number>;
  /** A member is the header of its rows, so none of them is. */
  hasHeader?: boolean;
  /** Of any of its rows so far. */
  mostFilled: number;
  /** Where the word beside a name starts, in its last row. The next row may show that it is a heading. */
  headingOrValue?: number;
}

export class JsonTables {
  readonly #scanner: JsonScanner;
  readonly #isField: (name: string) => boolean;
  readonly #found: number[] = [];
  /** For each cell that a header may yet claim, its index in its row and where it starts. */
  readonly #cells: number[] = [];
  #open: Open | undefined;
  #key = '';

  constructor(scanner: JsonScanner, isField: (name: string) => boolean) {
    this.#scanner = scanner;
    this.#isField = isField;
  }

  /** Reads the scanner's next value, as far as it is JSON. It gives where each of the fields' values starts, in order. */
  read(): number[] {
    const scanner = this.#scanner;
    try {
      do this.#token(scanner.next());
      while (this.#open);
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      // The text breaks off, perhaps in the middle of such a value.
      if (this.#open) this.#addValue(this.#open);
      while (this.#open) this.#close(this.#open);
    }
    return this.#found.sort((a, b) => a - b);
  }

  #token(token: Token): void {
    const parent = this.#open;
    if (token === 'key') return void (this.#key = this.#scanner.string);
    if (token === ']' || token === '}') return this.#close(parent!);
    const key = this.#key;
    if (parent && token === 'string') this.#string(parent);
    else if (parent) this.#addValue(parent);
    this.#key = '';
    if (token === '[' || token === '{') {
      if (this.#scanner.depth > MAX_DEPTH) throw new MaskFailed(`it has JSON over ${MAX_DEPTH} levels deep`);
      const counts = { plain: 0, mostFilled: 0, firstCell: this.#cells.length };
      this.#open = { isArray: token === '[', parent, key, values: [], names: [], isNamed: false, ...counts };
    } else if (parent && token === 'number') {
      parent.plain++;
    }
  }

  #string(parent: Open): void {
    const text = this.#scanner.string;
    const isName = this.#isField(text);
    if (isName) parent.names.push(parent.values.length);
    if (parent.isArray || !isName) this.#addValue(parent);
    if (text !== '') parent.plain++;
    if (isName && NAME_KEY.test(this.#key)) parent.isNamed = true;
  }

  #addValue({ isArray, values }: Open): void {
    if (isArray || VALUE_KEY.test(this.#key)) values.push(this.#scanner.start);
  }

  #close(open: Open): void {
    const { parent } = open;
    this.#open = parent;
    if (!open.isArray) return this.#closeObject(open);
    const list = parent?.isArray ? parent : ROW_KEY.test(open.key) ? parent?.parent : undefined;
    if (list?.isArray) this.#closeRow(open, list);
    if (open.headingOrValue !== undefined) this.#found.push(open.headingOrValue);
    if (parent && open.values.length > 0 && SURE_HEADER_KEY.test(open.key)) parent.hasHeader = true;
    if (!parent || open.names.length === 0 || !HEADER_KEY.test(open.key)) return;
    parent.columns = withAll(parent.columns, open.names);
    // Any lists in it describe columns.
    this.#cells.length = open.firstCell;
  }

  #closeObject({ parent, isNamed, names, values, columns, firstCell }: Open): void {
    if (isNamed) for (const start of values) this.#found.push(start);
    if (names.length > 0 && values.length === 0 && parent?.isArray) parent.names.push(parent.values.length - 1);
    if (!columns) return;
    const cells = this.#cells.splice(firstCell);
    for (let at = 0; at < cells.length; at += 2) if (columns.has(cells[at]!)) this.#found.push(cells[at + 1]!);
    if (cells.length > 0 || !parent || parent.isArray) return;
    parent.columns =
      columns.size > (parent.columns?.size ?? 0)
        ? withAll(columns, parent.columns ?? [])
        : withAll(parent.columns, columns);
  }

  #closeRow(row: Open, list: Open): void {
    const { values, names, plain } = row;
    // Lists that stand among plain values are cells, and a list of nothing but lists is no row.
    if (plain > 0) this.#cells.length = row.firstCell;
    else if (this.#cells.length > row.firstCell) return;
    values.forEach((start, index) => {
      this.#cells.push(index, start);
      if (list.columns?.has(index) || (list.doubtfulColumns?.has(index) && !this.#is(ONLY_WORDS, start)))
        this.#found.push(start);
    });

    // Two columns may be keys and their values. Keys are words, so anything else below the name tells.
    if (list.headingOrValue !== undefined && this.#is(ONLY_WORDS, values[0])) this.#found.push(list.headingOrValue);
    list.headingOrValue = undefined;
    const filled = Math.max(plain, row.parent === list ? 0 : values.length);
    const isAtTop = filled > list.mostFilled;
    list.mostFilled = Math.max(list.mostFilled, filled);
    if (names.length === 0) return;

    const mayBeHeader = !list.parent?.columns && !list.parent?.hasHeader;
    const isHeader = mayBeHeader && isAtTop && !values.some((start) => this.#is(IS_DATA, start));
    if (isHeader) list.columns = withAll(list.columns, names);
    else if (mayBeHeader) list.doubtfulColumns = withAll(list.doubtfulColumns, names);
    if (names[0] === 0 && values.length === 2) {
      if (isHeader) list.headingOrValue = values[1];
      else this.#found.push(values[1]!);
    }
    if (names[0] === 0) list.names.push(list.values.length - 1);
  }

  #is(kind: RegExp, start: number | undefined): boolean {
    return start !== undefined && endOf(kind, this.#scanner.text, start) > start;
  }
}

function withAll(columns: Set<number> | undefined, more: Iterable<number>): Set<number> {
  const all = columns ?? new Set();
  for (const column of more) all.add(column);
  return all;
}
