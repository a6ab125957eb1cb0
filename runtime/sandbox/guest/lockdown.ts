import { define } from './define.ts';

function refusing(name: string): () => never {
  function refuse(): never {
    throw new EvalError(
      'Code cannot be compiled from a string here. Write it in the script, and use JSON.parse for data.',
    );
  }
  return Object.defineProperty(refuse, 'name', { value: name });
}

/** Removes each route from a string to code: `eval`, and the constructor behind each kind of function. */
export function lockDown(): void {
  for (const sample of [function () {}, async function () {}, function* () {}, async function* () {}]) {
    const prototype = Object.getPrototypeOf(sample) as object;
    const constructor = refusing(prototype.constructor.name);
    constructor.prototype = prototype;
    Object.defineProperty(prototype, 'constructor', { value: constructor });
  }
  define(globalThis, { Function: Object.constructor, eval: refusing('eval') });
}
