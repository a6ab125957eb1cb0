type Copies = Map<object, unknown>;

const UNCLONEABLE = [Function, Promise, WeakMap, WeakSet];
const ERRORS = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];

export function structuredClone<T>(value: T): T {
  return clone(value, new Map()) as T;
}

function clone(value: unknown, copies: Copies): unknown {
  if (typeof value !== 'object' && typeof value !== 'function' && typeof value !== 'symbol') return value;
  if (value === null) return value;
  if (typeof value === 'symbol' || UNCLONEABLE.some((kind) => value instanceof kind)) {
    const kind = Object.prototype.toString.call(value).slice('[object '.length, -1);
    throw Object.assign(new Error(`A value of type ${kind} could not be cloned.`), { name: 'DataCloneError' });
  }
  if (copies.has(value)) return copies.get(value);
  const whole = copyLeaf(value, copies);
  const copy = whole ?? emptyLike(value);
  copies.set(value, copy);
  if (!whole) fill(copy, value, copies);
  return copy;
}

/** Undefined for a value that can hold others, and so itself. */
function copyLeaf(value: object, copies: Copies): object | undefined {
  if (value instanceof Date) return new Date(value);
  if (value instanceof RegExp) return new RegExp(value);
  if (value instanceof ArrayBuffer) return value.slice(0);
  if (ArrayBuffer.isView(value)) {
    const View = value.constructor as new (buffer: unknown, offset: number, length: number) => object;
    const length = 'length' in value ? (value.length as number) : value.byteLength;
    return new View(clone(value.buffer, copies), value.byteOffset, length);
  }
  const isBoxed = value instanceof Number || value instanceof String || value instanceof Boolean;
  return isBoxed || value instanceof BigInt ? (Object(value.valueOf()) as object) : undefined;
}

function emptyLike(value: object): object {
  if (Array.isArray(value)) return Object.assign([], { length: value.length });
  if (value instanceof Map) return new Map();
  if (value instanceof Set) return new Set();
  if (value instanceof Error) return new (ERRORS.find(({ name }) => name === value.name) ?? Error)(value.message);
  return {};
}

function fill(copy: object, value: object, copies: Copies): void {
  if (copy instanceof Map) {
    for (const [key, item] of value as typeof copy) copy.set(clone(key, copies), clone(item, copies));
  } else if (copy instanceof Set) {
    for (const item of value as typeof copy) copy.add(clone(item, copies));
  } else {
    const isError = copy instanceof Error;
    for (const key of isError ? ['stack', 'cause'].filter((name) => name in value) : Object.keys(value)) {
      // Assigning would take `__proto__` for the prototype.
      const item = clone(Reflect.get(value, key), copies);
      Object.defineProperty(copy, key, { value: item, enumerable: !isError, writable: true, configurable: true });
    }
  }
}
