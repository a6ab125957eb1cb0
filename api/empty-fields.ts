/**
 * A field with nothing after its colon is null, and is often a template that failed. Kubernetes and kubectl drop a null
 * in silence, so a restriction that was meant would simply be missing. Such a field is refused, as it is in a file.
 */
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { policySpec } from './policy-spec.ts';
import { upstreamSpec } from './upstream-spec.ts';

/** Without one of these, nobody can do more than with it. Every other field of a spec counts as a restriction. */
const HARMLESS_IF_ABSENT = new Set(['allow', 'auth', 'description', 'headers', 'prompts', 'resources', 'transport']);

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
const FIELDS: Record<string, z.ZodType> = { ...upstreamSpec.shape, ...policySpec.shape };
const applied = z.object({ spec: z.record(z.string(), z.unknown()) });

export function isRestriction(field: string): boolean {
  return !HARMLESS_IF_ABSENT.has(field);
}

/**
 * The restrictions that `kubectl apply` was given with a null in them, as they were written. It takes the nulls out
 * before it sends anything, but they are still in its annotation. A field that has been changed since is left out.
 */
export function droppedByKubectl(
  annotations: Record<string, string> | undefined,
  spec: Record<string, unknown> = {},
): Record<string, unknown> {
  const written = Object.entries(specIn(annotations?.[LAST_APPLIED] ?? '{}'));
  const dropped = written.filter(([field, value]) => {
    if (!Object.hasOwn(FIELDS, field) || !isRestriction(field)) return false;
    const sent = withoutNulls(value);
    const withDefaults = (given: unknown): unknown => FIELDS[field]!.safeParse(given).data;
    return !isDeepStrictEqual(sent, value) && isDeepStrictEqual(withDefaults(sent), withDefaults(spec[field]));
  });
  return Object.fromEntries(dropped);
}

function specIn(annotation: string): Record<string, unknown> {
  try {
    return applied.parse(JSON.parse(annotation)).spec;
  } catch {
    // Anyone may write the annotation, and one that is not kubectl's tells nothing.
    return {};
  }
}

function withoutNulls(value: unknown): unknown {
  return JSON.parse(JSON.stringify(value), (_, inner: unknown) => inner ?? undefined);
}
