/** The labels that a module tests for by name, from its syntax tree. */
import { OPTIONAL_INPUTS } from './input.ts';
import type { Term } from './outline.ts';

const LISTS = OPTIONAL_INPUTS.filter((field) => field.endsWith('labels')).map((field) => `input.${field}`);
/** By operator, whether it takes a list or one of its items. */
const TESTED = new Map(Object.entries({ 'internal.member_2': '', equal: '[]', eq: '[]' }));

/** As in `"a" in input.labels` and `input.labels[_] == "a"`. */
export function labelsNamedIn(node: unknown): string[] {
  if (typeof node !== 'object' || node === null) return [];
  const inside = Object.values(node).flatMap(labelsNamedIn);
  if (!Array.isArray(node) || node.length !== 3) return inside;
  const [operator, ...operands] = node as Array<Term | null>;
  const tested = TESTED.get(pathOf(operator));
  if (tested === undefined) return inside;
  const name = operands.find((term) => term?.type === 'string')?.value as string | undefined;
  const isOfLabels = operands.some((term) => LISTS.some((list) => pathOf(term) === list + tested));
  return name !== undefined && isOfLabels ? [name, ...inside] : inside;
}

/** With `[]` for each step that is not written out. */
function pathOf(term: Term | null | undefined): string {
  if (term?.type !== 'ref') return '';
  const [first, ...steps] = term.value as Term[];
  return [first!.value, ...steps.map(({ type, value }) => (type === 'string' ? `.${value as string}` : '[]'))].join('');
}
