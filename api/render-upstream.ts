import { parseDuration } from '../base/duration.ts';
import { matcher } from '../base/pattern.ts';
import { readCertificates, readPrivateKey } from './pem.ts';
import type { Problem } from './problem.ts';
import type { SecretKeyRef, UpstreamSpec } from './upstream-spec.ts';
import { bindSecret, type Reading, type SecretFault, type SecretLike } from './secrets.ts';
import {
  isEnforced,
  SUSPENDED,
  type BoundSecret,
  type Credential,
  type PolicyConfig,
  type ToolRule,
  type UpstreamConfig,
} from './snapshot.ts';

/** These are credentials even when written out, so they stay out of the ConfigMap. */
const SENSITIVE_HEADER = /^((proxy-)?authorization|cookie)$/;

export interface RenderedUpstream {
  config: UpstreamConfig;
  credential?: Credential;
  /** Why it cannot be used as it stands. */
  fault?: { reason: string; problems: Problem[] };
}

export function renderUpstream(
  identity: { name: string; generation?: number },
  spec: UpstreamSpec,
  secrets: Map<string | undefined, SecretLike>,
  policies: PolicyConfig[],
): RenderedUpstream {
  const { plain, credential, faults } = sortSecrets(spec, secrets);
  const { headers, ...others } = credential;
  const needsCredential = Object.keys(headers).length > 0 || Object.values(others).some(Boolean);
  const missing = missingPolicies(identity.name, spec.requiredPolicies, policies);
  const config: UpstreamConfig = {
    ...identity,
    description: spec.description,
    endpoint: { transport: spec.transport, url: spec.url },
    headers: plain,
    ...identityFields(spec),
    caBundle: spec.caBundle,
    timeoutMs: spec.timeout === undefined ? undefined : parseDuration(spec.timeout),
    tools: spec.tools?.length ? spec.tools.map(toolRuleOf) : undefined,
    pinned: spec.pinned,
    parallelWrites: spec.parallelWrites,
    codeMode: spec.codeMode,
    needsCredential,
    open: false,
    unavailable: spec.suspend ? SUSPENDED : faults[0]?.message,
    denied: missing[0]?.message,
  };
  if (faults[0]) return { config, fault: { reason: faults[0].reason, problems: [...faults, ...missing] } };
  return {
    config,
    credential: needsCredential && !spec.suspend ? credential : undefined,
    fault: missing.length > 0 ? { reason: 'RequiredPolicyMissing', problems: missing } : undefined,
  };
}

/** Each is absent unless it is used, so that an older pod can still read the other upstreams. */
function identityFields({
  auth,
  headers,
}: UpstreamSpec): Pick<UpstreamConfig, 'fromCaller' | 'tokenExchange' | 'perUser'> {
  const sources = headers.flatMap(({ name, fromCaller }) =>
    fromCaller ? [[name.toLowerCase(), fromCaller] as const] : [],
  );
  return {
    ...(sources.length > 0 && { fromCaller: Object.fromEntries(sources) }),
    ...(auth?.tokenExchange && { tokenExchange: true }),
    ...(auth?.perUser && { perUser: { clientId: auth.perUser.clientId, scopes: auth.perUser.scopes } }),
  };
}

function toolRuleOf({ labelsExpire, ...rule }: NonNullable<UpstreamSpec['tools']>[number]): ToolRule {
  return labelsExpire === undefined ? rule : { ...rule, labelsExpireMs: parseDuration(labelsExpire) };
}

interface Sorted {
  plain: Record<string, string>;
  /** Of no use if there is a fault. */
  credential: Credential;
  faults: Array<SecretFault & Problem>;
}

/** Gives a Secret's value. If it cannot, it notes the fault and gives an empty one. */
type Bind = (
  path: PropertyKey[],
  ref: SecretKeyRef,
  options?: { otherUrls?: string[]; read?: (text: string) => Reading },
) => BoundSecret;

/** Parts what anyone may read from what belongs in the credentials. */
function sortSecrets({ url, auth, headers, tls }: UpstreamSpec, secrets: Map<string | undefined, SecretLike>): Sorted {
  const faults: Sorted['faults'] = [];
  const bind: Bind = (path, ref, { otherUrls = [], read } = {}) => {
    const bound = bindSecret(secrets.get(ref.name), ref, [url, ...otherUrls], read);
    if ('value' in bound) return bound;
    faults.push({ ...bound, path: ['spec', ...path] });
    return { value: '', origins: [] };
  };

  const plain = new Map<string, string>();
  const secret = new Map<string, BoundSecret>();
  if (auth?.bearer) {
    const token = bind(['auth', 'bearer', 'secretKeyRef'], auth.bearer.secretKeyRef);
    secret.set('authorization', { ...token, value: `Bearer ${token.value}` });
  }
  const clients = bindClients(auth ?? {}, bind);
  for (const [index, { name: written, value = '', secretKeyRef, fromCaller }] of headers.entries()) {
    if (fromCaller) continue;
    const name = written.toLowerCase();
    if (secretKeyRef) secret.set(name, bind(['headers', index, 'secretKeyRef'], secretKeyRef));
    else if (SENSITIVE_HEADER.test(name)) secret.set(name, { value, origins: [new URL(url).origin] });
    else plain.set(name, value);
  }
  const credential = { headers: Object.fromEntries(secret), ...clients, ...bindTls(tls ?? {}, bind) };
  return { plain: Object.fromEntries(plain), credential, faults };
}

function bindClients(
  { clientCredentials, tokenExchange, perUser }: NonNullable<UpstreamSpec['auth']>,
  bind: Bind,
): Pick<Credential, 'oauth' | 'exchange' | 'clientSecret'> {
  const withSecret = <Client extends { tokenUrl: string; secretKeyRef: SecretKeyRef }>(
    field: string,
    { secretKeyRef, ...client }: Client,
  ): Omit<Client, 'secretKeyRef'> & { clientSecret: BoundSecret } => {
    const { tokenUrl } = client as Client;
    return { ...client, clientSecret: bind(['auth', field, 'secretKeyRef'], secretKeyRef, { otherUrls: [tokenUrl] }) };
  };
  if (tokenExchange) return { exchange: withSecret('tokenExchange', tokenExchange) };
  // The issuer is not known yet, so its origin is checked when a user connects.
  if (perUser?.secretKeyRef) return { clientSecret: bind(['auth', 'perUser', 'secretKeyRef'], perUser.secretKeyRef) };
  return { oauth: clientCredentials && withSecret('clientCredentials', clientCredentials) };
}

function bindTls(
  { caSecretKeyRef, clientCertSecretRef }: NonNullable<UpstreamSpec['tls']>,
  bind: Bind,
): Pick<Credential, 'tls'> {
  const tls: Credential['tls'] = {};
  if (caSecretKeyRef) tls.ca = bind(['tls', 'caSecretKeyRef'], caSecretKeyRef, { read: readCertificates });
  if (clientCertSecretRef) {
    const path = ['tls', 'clientCertSecretRef'];
    const cert = bind(path, { ...clientCertSecretRef, key: 'tls.crt' }, { read: readCertificates }).value;
    const read = (text: string): Reading => readPrivateKey(text, cert);
    if (cert) tls.client = { cert, key: bind(path, { ...clientCertSecretRef, key: 'tls.key' }, { read }) };
  }
  return tls.ca || tls.client ? { tls } : {};
}

function missingPolicies(upstream: string, required: string[], policies: PolicyConfig[]): Problem[] {
  return required.flatMap((name, index) => {
    const policy = policies.find((candidate) => candidate.name === name);
    const covers = policy && matcher(policy.upstreams)(upstream);
    if (covers && isEnforced(policy)) return [];
    const cause = covers ? 'is in audit mode' : policy ? 'does not cover this upstream' : 'does not exist';
    const message = `the required policy "${name}" ${cause}`;
    return { path: ['spec', 'requiredPolicies', index], message };
  });
}
