const MAX_NAME_LENGTH = 40;

/** Declarations use these themselves. */
const IN_USE = ['Array', 'Function', 'Promise', 'Record'];

/** Hands out type names that are distinct within one page or file. */
export class TypeNames {
  readonly #parent?: TypeNames;
  readonly #counts = new Map<string, number>();

  /** With a parent, it is a draft, whose names stay free until it is committed. */
  constructor(parent?: TypeNames) {
    this.#parent = parent;
    if (!parent) for (const name of IN_USE) this.#counts.set(name, 1);
  }

  take(hint: string): string {
    const words = hint.slice(-MAX_NAME_LENGTH).match(/[a-z\d]+/gi) ?? [];
    const name = words.map((word) => word[0]!.toUpperCase() + word.slice(1)).join('');
    const base = /^[A-Z]/.test(name) ? name : `Type${name}`;
    const count = this.#count(base) + 1;
    this.#counts.set(base, count);
    return count === 1 ? base : `${base}_${count}`;
  }

  commit(): void {
    if (this.#parent) for (const [base, count] of this.#counts) this.#parent.#counts.set(base, count);
  }

  #count(base: string): number {
    return this.#counts.get(base) ?? (this.#parent ? this.#parent.#count(base) : 0);
  }
}
