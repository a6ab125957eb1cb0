/** How `console` prints. Plain data comes out as compact JSON, at any depth; the rest is named for what it is. */
import { nativeStringify } from '../host.ts';

const MAX_DEPTH = 100;
const SPECIFIER = /%[sdifjoOc%]/g;

export function format(values: unknown[]): string {
  const [first, ...rest] = values;
  if (typeof first !== 'string' || rest.length === 0) return values.map(toText).join(' ');
  let used = 0;
  const filled = first.replace(SPECIFIER, (specifier) => {
    if (specifier === '%%') return '%';
    return used < rest.length ? fill(specifier, rest[used++]) : specifier;
  });
  return [filled, ...rest.slice(used).map(toText)].join(' ');
}

export function toText(value: unknown): string {
  return typeof value === 'string' ? value : show(value, []);
}

function fill(specifier: string, value: unknown): string {
  if (specifier === '%c') return '';
  if (specifier === '%s' || typeof value === 'bigint') return toText(value);
  if (specifier === '%d') return String(Number(value));
  if (specifier === '%i') return String(Number.parseInt(String(value)));
  return specifier === '%f' ? String(Number.parseFloat(String(value))) : show(value, []);
}

function show(value: unknown, parents: object[]): string {
  if (typeof value === 'string') return nativeStringify(value);
  if (typeof value === 'function') return `[Function ${value.name || '(anonymous)'}]`;
  if (typeof value !== 'object' || value === null) return String(value as number);
  if (parents.includes(value)) return '[Circular]';
  if (parents.length === MAX_DEPTH) return '[Too deep]';
  parents.push(value);
  const text = showObject(value, (item) => show(item, parents));
  parents.pop();
  return text;
}

function showObject(value: object, inner: (item: unknown) => string): string {
  if (Array.isArray(value)) return `[${Array.from(value, inner).join(',')}]`;
  const prototype = Object.getPrototypeOf(value) as object | null;
  if (prototype === Object.prototype || prototype === null) return members(value, inner);
  if (value instanceof Error) return showError(value, inner);
  if (value instanceof Promise) return '[Promise: put `await` before the call that made it]';
  if (value instanceof RegExp) return String(value);
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? 'Invalid Date' : value.toISOString();
  if (value instanceof ArrayBuffer) return `ArrayBuffer(${value.byteLength})`;
  // Printing an iterator's items would use it up.
  if (value instanceof Iterator) return '[Iterator: spread it into an array to see its items]';
  return showInstance(value, prototype.constructor?.name ?? '', inner);
}

function showInstance(value: object, name: string, inner: (item: unknown) => string): string {
  if (value instanceof Map) {
    return `${name}(${value.size}) {${Array.from(value, ([key, item]) => `${inner(key)} => ${inner(item)}`).join(', ')}}`;
  }
  if (value instanceof Set) return `${name}(${value.size}) {${Array.from(value, inner).join(', ')}}`;
  const { toJSON } = value as { toJSON?: unknown };
  const data: unknown = typeof toJSON === 'function' ? toJSON.call(value) : value.valueOf?.();
  return `${name} ${data === value || data === undefined ? members(value, inner) : inner(data)}`;
}

function showError(error: Error, inner: (item: unknown) => string): string {
  const details: Record<string, unknown> = Object.fromEntries(Object.entries(error));
  for (const key of ['cause', 'errors']) if (key in error) details[key] = Reflect.get(error, key);
  for (const key of ['name', 'message', 'stack']) delete details[key];
  const heading = `${error.name}: ${error.message}`;
  return Object.keys(details).length > 0 ? `${heading} ${members(details, inner)}` : heading;
}

function members(value: object, inner: (item: unknown) => string): string {
  const pairs = Object.entries(value).map(([key, item]) => `${nativeStringify(key)}:${inner(item)}`);
  return `{${pairs.join(',')}}`;
}
