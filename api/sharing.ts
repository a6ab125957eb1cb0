/** Which of the resources and Secrets in the operator's own namespace reach another. */
import { matcher } from '../base/pattern.ts';
import { sharedNamespaces } from './common-fields.ts';
import { NAMESPACES_ANNOTATION, type SecretLike } from './secrets.ts';

export interface Shareable {
  kind: string;
  spec?: Record<string, unknown>;
}

export function isShared({ spec }: Shareable): boolean {
  return spec?.namespaces !== undefined;
}

/** A resource whose list cannot be read is invalid. Such a policy may have been a guardrail, so it denies everywhere. */
export function reaches(resource: Shareable, namespace: string): boolean {
  if (!isShared(resource)) return false;
  const patterns = sharedNamespaces.safeParse(resource.spec!.namespaces).data;
  return patterns ? matcher(patterns)(namespace) : resource.kind !== 'McpUpstream';
}

/** The Secret as a shared resource finds it in `namespace`: without its values, unless its owner lets them go there. */
export function secretIn<T extends SecretLike>(secret: T, namespace: string): Pick<T, 'metadata'> & SecretLike {
  const allowed = secret.metadata?.annotations?.[NAMESPACES_ANNOTATION]?.split(/[,\s]+/) ?? [];
  return matcher(allowed)(namespace) ? secret : { metadata: secret.metadata, withheldFrom: namespace };
}
