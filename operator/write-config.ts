import { isDeepStrictEqual } from 'node:util';
import type { Mirror } from '../kube/mirror.ts';
import { CONFIG_MAP, SECRET, type DataObject, type Kind } from '../kube/objects.ts';
import { CONFIG_MAP_NAME, SECRET_NAME, type StoredConfig } from '../api/stored.ts';
import { messageOf } from '../base/thrown.ts';
import type { NamespaceContext } from './context.ts';
import type { Scope } from './scope.ts';
import { LABELS, MANAGER, type Writer } from './writer.ts';

const FIELDS = ['data', 'binaryData'] as const;

type Content = Pick<DataObject, (typeof FIELDS)[number]>;

interface Wanted {
  kind: Kind;
  name: string;
  mirror: Mirror<DataObject>;
  content: Content;
}

/**
 * Makes a namespace's Secret and ConfigMap what they should be, and gives what went wrong, if anything.
 *
 * The Secret goes first, so that a new upstream finds its credential there. In between, an old URL cannot get a
 * credential meant for a new one, since each carries its origins. Neither write waits for the other to succeed, since
 * either may be a revocation.
 */
export async function writeConfig(
  { configMap, secret }: StoredConfig,
  context: NamespaceContext,
): Promise<string | undefined> {
  const { scope } = context;
  const objects: Wanted[] = [
    { kind: SECRET, name: SECRET_NAME, mirror: scope.storedCredentials, content: secret },
    { kind: CONFIG_MAP, name: CONFIG_MAP_NAME, mirror: scope.storedSnapshot, content: configMap },
  ];
  const failures: string[] = [];
  for (const wanted of objects) {
    await converge(wanted, context).catch((error: unknown) => {
      failures.push(`The operator cannot write ${wanted.kind.kind} ${wanted.name}: ${messageOf(error)}.`);
    });
  }
  return failures.join(' ') || undefined;
}

/** For a namespace that is no longer in use, where nothing would revoke the copies that were left there. */
export async function emptyCredentials(scope: Scope, namespace: string, writer: Writer): Promise<void> {
  const secret = scope.storedCredentials.get(namespace, SECRET_NAME);
  const isOurs = secret?.metadata.labels?.['app.kubernetes.io/managed-by'] === MANAGER;
  if (isOurs && secret.data) await writer.merge(SECRET, secret, { data: null });
}

async function converge(
  { kind, name, mirror, content }: Wanted,
  { namespace, owners, writer }: NamespaceContext,
): Promise<void> {
  const current = mirror.get(namespace, name);
  // An operator that has just started may not have seen the owners yet.
  const ownerReferences = owners() ?? current?.metadata.ownerReferences;
  const isOwned = (ownerReferences ?? []).every((owner) =>
    current?.metadata.ownerReferences?.some((held) => isDeepStrictEqual(held, owner)),
  );
  const strays = current && straysIn(current, content);
  if (current && !strays && isOwned && holds(current, content)) return;
  // An apply leaves alone the keys that others have added.
  if (strays) await writer.merge(kind, current, strays);
  const metadata = { namespace, name, labels: LABELS, ownerReferences };
  const written = await writer.apply<DataObject>(kind, { metadata, ...content });
  mirror.absorb(written, current);
}

function holds(current: DataObject, content: Content): boolean {
  const includes = (all: Record<string, string> = {}, some: Record<string, string> = {}): boolean =>
    Object.entries(some).every(([key, value]) => all[key] === value);
  return includes(current.metadata.labels, LABELS) && FIELDS.every((field) => includes(current[field], content[field]));
}

/** A merge patch that removes the keys that do not belong, if there are any. */
function straysIn(current: DataObject, content: Content): object | undefined {
  const patch = FIELDS.flatMap((field) => {
    const keys = Object.keys(current[field] ?? {}).filter((key) => !Object.hasOwn(content[field] ?? {}, key));
    return keys.length > 0 ? [[field, Object.fromEntries(keys.map((key) => [key, null]))] as const] : [];
  });
  return patch.length > 0 ? Object.fromEntries(patch) : undefined;
}
