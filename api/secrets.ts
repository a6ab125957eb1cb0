import type { SecretKeyRef } from './upstream-spec.ts';
import type { BoundSecret } from './snapshot.ts';

/** A Secret is used only if this label is "true". */
export const CREDENTIAL_LABEL = 'codemode.dev/credential';
/** The origins that a Secret may be sent to, separated by commas. */
const ORIGINS_ANNOTATION = 'codemode.dev/allowed-origins';
/** The namespaces that a Secret may follow a shared upstream into, as names or patterns separated by commas. */
export const NAMESPACES_ANNOTATION = 'codemode.dev/allowed-namespaces';
/** Asks the operator for a generated key, and for a new one whenever its value changes. */
export const KEY_VERSION_ANNOTATION = 'codemode.dev/key-version';

export interface SecretLike {
  metadata?: { name?: string; labels?: Record<string, string>; annotations?: Record<string, string> };
  /** Base64. */
  data?: Record<string, string>;
  stringData?: Record<string, string>;
  /** The namespace that is being rendered, if the Secret is another's and may not go there. */
  withheldFrom?: string;
}

export interface SecretFault {
  reason:
    | 'SecretNotFound'
    | 'SecretNotLabelled'
    | 'SecretNotShared'
    | 'OriginNotAllowed'
    | 'SecretKeyNotFound'
    | 'SecretInvalid';
  message: string;
}

/** A key's text made fit for use, or what is wrong with it, as the rest of a sentence about that key. */
export type Reading = { value: string } | { flaw: string };

/** The value that `ref` names, if its owner lets it go to every one of `urls`. No fault quotes the value. */
export function bindSecret(
  secret: SecretLike | undefined,
  ref: SecretKeyRef,
  urls: string[],
  read: (text: string) => Reading = readLine,
): BoundSecret | SecretFault {
  const { name, key } = ref;
  const label = `the label ${CREDENTIAL_LABEL}: "true"`;
  if (!secret) return { reason: 'SecretNotFound', message: `there is no Secret "${name}" with ${label}` };
  if (secret.metadata?.labels?.[CREDENTIAL_LABEL] !== 'true') {
    return { reason: 'SecretNotLabelled', message: `Secret "${name}" needs ${label}` };
  }
  if (secret.withheldFrom !== undefined) {
    const message = `Secret "${name}" may not be copied to ${secret.withheldFrom}; add that namespace to its annotation ${NAMESPACES_ANNOTATION}`;
    return { reason: 'SecretNotShared', message };
  }

  const origins = originsOf(secret.metadata.annotations?.[ORIGINS_ANNOTATION] ?? '');
  const refused = urls.map((url) => new URL(url).origin).find((origin) => !origins.includes(origin));
  if (refused) {
    const message = `Secret "${name}" may not be sent to ${refused}; add that origin to its annotation ${ORIGINS_ANNOTATION}`;
    return { reason: 'OriginNotAllowed', message };
  }

  const text = valueOf(secret, key);
  if (text === undefined) return { reason: 'SecretKeyNotFound', message: `Secret "${name}" has no key "${key}"` };
  const reading = read(text);
  if ('flaw' in reading)
    return { reason: 'SecretInvalid', message: `key "${key}" of Secret "${name}" ${reading.flaw}` };
  return { value: reading.value, origins };
}

/** Files and `echo` leave a newline that was never part of the token. */
function readLine(text: string): Reading {
  const value = text.trim();
  return /^[\t -~]+$/.test(value) ? { value } : { flaw: 'must be one line of ASCII text' };
}

/** An entry with a path is left out: whoever wrote it did not mean the whole origin. */
function originsOf(annotation: string): string[] {
  const urls = annotation.split(/[,\s]+/).filter((entry) => URL.canParse(entry));
  const bare = urls.map((entry) => new URL(entry)).filter(({ href, origin }) => href === `${origin}/`);
  return [...new Set(bare.map(({ origin }) => origin))].sort();
}

function valueOf({ data, stringData }: SecretLike, key: string): string | undefined {
  if (stringData && Object.hasOwn(stringData, key)) return stringData[key];
  return data && Object.hasOwn(data, key) ? Buffer.from(data[key]!, 'base64').toString() : undefined;
}
