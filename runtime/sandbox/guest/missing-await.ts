/** A forgotten `await` must not end in `{}`, "[object Promise]" or a puzzling `undefined`. */
import { define } from './define.ts';

const ADVICE = 'Put `await` before the call that made it.';

/** By property name: the error for the first time it was read from a promise, or null once the script has set it. */
let misreads: Map<PropertyKey, TypeError | null> | undefined;

export function missingAwait(): never {
  throw new TypeError(`A promise was used as a value. ${ADVICE}`);
}

const TRIPWIRE = { enumerable: true, get: missingAwait };

/** Spreading a promise reads no property unless it has one. */
export function withTripwire<T>(promise: Promise<T>): Promise<T> {
  return Object.defineProperty(promise, '(missing await)', TRIPWIRE);
}

/** The error for a property that the script read from a promise in place of its value, if there was one. */
export function misreadPromise(): TypeError | undefined {
  return (misreads && [...misreads.values()].find(Boolean)) ?? undefined;
}

/**
 * Only a property that promises lack gets as far as this proxy. Reading one does not throw, since a script may tag
 * its promises and read `promise.done` before it sets it. That is known only when the script has ended.
 */
export function watchPromises(): void {
  const watcher: ProxyHandler<object> = {
    get(plain, key, promise) {
      if (key === Symbol.iterator) missingAwait();
      if (typeof key === 'string' && !(key in plain) && !(misreads ??= new Map()).has(key)) {
        misreads.set(key, new TypeError(`\`${key}\` was read from a promise. ${ADVICE}`));
      }
      return Reflect.get(plain, key, promise) as unknown;
    },
    set(plain, key, value, promise) {
      (misreads ??= new Map()).set(key, null);
      return Reflect.set(plain, key, value, promise);
    },
  };
  Object.setPrototypeOf(Promise.prototype, new Proxy({}, watcher));
  define(Promise.prototype, { [Symbol.toPrimitive]: missingAwait });
}
