import type { z } from 'zod';

/** One thing wrong with a resource. */
export interface Problem {
  path: PropertyKey[];
  message: string;
  /** Where in the Rego. */
  line?: number;
  column?: number;
}

const MAX_DESCRIBED = 5;

/** Checks a value against a schema. No message repeats a value, since that may be a secret in the wrong place. */
export function check<T>(schema: z.ZodType<T>, value: unknown): { value: T } | { problems: Problem[] } {
  const parsed = schema.safeParse(value, { error: wording });
  return parsed.success ? { value: parsed.data } : { problems: parsed.error.issues.flatMap(problemsOf) };
}

function wording(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined) return 'is required';
  if (issue.input === null) return 'is empty; give it a value or leave it out';
  return undefined;
}

function problemsOf(issue: z.core.$ZodIssue): Problem[] {
  const { path } = issue;
  if (issue.code === 'unrecognized_keys')
    return issue.keys.map((key) => ({ path: [...path, key], message: 'unknown field' }));
  if (issue.code === 'invalid_key') return issue.issues.map(({ message }) => ({ path, message }));
  return [{ path, message: issue.message.replace(/^(Invalid input|Invalid option|Too big|Too small): /, '') }];
}

/** As `spec.headers[0].name: is required`. */
export function describeProblem({ path, message, line, column }: Problem): string {
  const field = path.map((key, index) => (typeof key === 'number' ? `[${key}]` : `${index ? '.' : ''}${String(key)}`));
  const place = [field.join(''), line && `line ${line}`, column && `column ${column}`].filter(Boolean).join(', ');
  return place ? `${place}: ${message}` : message;
}

export function describeProblems(problems: Problem[]): string {
  const more = problems.length > MAX_DESCRIBED ? [`and ${problems.length - MAX_DESCRIBED} more`] : [];
  return [...problems.slice(0, MAX_DESCRIBED).map(describeProblem), ...more].join('; ');
}
