/** The methods of `console` that are not a level. */
import { host, nativeStringify } from '../host.ts';
import { format, toText } from './format.ts';

const counts = new Map<string, number>();
const starts = new Map<string, number>();

function print(level: string, text: string): void {
  host.log(level, nativeStringify(text));
}

export function group(...label: unknown[]): void {
  if (label.length > 0) print('log', format(label));
}

export function groupEnd(): void {}

export { group as dirxml, group as groupCollapsed, groupEnd as clear };

export function dir(value: unknown): void {
  print('log', toText(value));
}

export function trace(...values: unknown[]): void {
  print('debug', `Trace: ${format(values)}`);
}

export function assert(condition: unknown, ...values: unknown[]): void {
  if (!condition) print('error', values.length > 0 ? `Assertion failed: ${format(values)}` : 'Assertion failed');
}

export function count(label = 'default'): void {
  counts.set(label, (counts.get(label) ?? 0) + 1);
  print('log', `${label}: ${counts.get(label)}`);
}

export function countReset(label = 'default'): void {
  counts.delete(label);
}

export function time(label = 'default'): void {
  starts.set(label, Date.now());
}

export function timeLog(label = 'default', ...values: unknown[]): void {
  const start = starts.get(label);
  if (start === undefined) print('warn', `No timer is named ${label}`);
  else print('log', format(['%s: %dms', label, Date.now() - start, ...values]));
}

export function timeEnd(label = 'default'): void {
  timeLog(label);
  starts.delete(label);
}

/** Cells are not padded: the reader is a model, and pays for each space. */
export function table(data: unknown, columns?: string[]): void {
  if (typeof data !== 'object' || data === null) return dir(data);
  const rows = entriesOf(data).map(([index, row]) => ({ index, cells: cellsOf(row) }));
  const names = columns ?? [...new Set(rows.flatMap(({ cells }) => [...cells.keys()]))];
  const lines = rows.map(({ index, cells }) => [
    index,
    ...names.map((name) => (cells.has(name) ? cells.get(name) : '')),
  ]);
  print('log', [['(index)', ...names], ...lines].map((line) => line.map(cellText).join(' | ')).join('\n'));
}

function entriesOf(data: object): Array<[unknown, unknown]> {
  return data instanceof Map ? [...data] : Object.entries(data instanceof Set ? [...data] : data);
}

function cellsOf(row: unknown): Map<string, unknown> {
  const fields = typeof row === 'object' && row !== null ? Object.entries(row) : [];
  return new Map(fields.length > 0 ? fields : [['Values', row]]);
}

function cellText(value: unknown): string {
  return typeof value === 'string' && /[|\n]/.test(value) ? nativeStringify(value) : toText(value);
}
