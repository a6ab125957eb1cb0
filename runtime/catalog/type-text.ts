/** A TypeScript type as text, with what is needed to combine it with others. */
export interface TypeText {
  /** The alternatives of a union, or the one type. None is `never`. */
  members: string[];
  /** How many alternatives the compiler sees once it has expanded names and intersections. */
  width: number;
}

/** The compiler multiplies intersected unions out, and refuses a large product. */
const MAX_INTERSECTION_WIDTH = 512;

export const UNKNOWN = single('unknown');
export const NEVER: TypeText = { members: [], width: 0 };

export function single(text: string, width = 1): TypeText {
  return { members: [text], width };
}

export function print({ members }: TypeText): string {
  return members.join(' | ') || 'never';
}

export function isUnknown({ members }: TypeText): boolean {
  return members[0] === 'unknown';
}

export function union(types: TypeText[]): TypeText {
  if (types.some(isUnknown)) return UNKNOWN;
  const members = [...new Set(types.flatMap((type) => type.members))];
  return { members, width: types.reduce((sum, type) => sum + type.width, 0) };
}

export function intersection(types: TypeText[]): TypeText {
  const parts = new Map<string, TypeText>();
  let width = 1;
  for (const type of types) {
    if (isUnknown(type) || parts.has(print(type))) continue;
    if (parts.size > 0 && width * type.width > MAX_INTERSECTION_WIDTH) continue;
    parts.set(print(type), type);
    width *= type.width;
  }
  if (parts.size <= 1) return [...parts.values()][0] ?? UNKNOWN;
  return single([...parts].map(([text, type]) => (type.members.length > 1 ? `(${text})` : text)).join(' & '), width);
}

/** The type for a place that binds tighter than `|` and `&`. */
export function operand(type: TypeText): string {
  const text = print(type);
  return /^\w+(\[])*$/.test(text) ? text : `(${text})`;
}

export function arrayOf(type: TypeText): string {
  const text = print(type);
  return operand(type) === text ? `${text}[]` : `Array<${text}>`;
}
