/** Adds properties as the language adds its own: writable, and not enumerable. */
export function define(target: object, properties: Record<PropertyKey, unknown>): void {
  for (const key of Reflect.ownKeys(properties)) {
    Object.defineProperty(target, key, { value: properties[key], writable: true, configurable: true });
  }
}
