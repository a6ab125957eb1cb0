import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Caller } from '../../api/caller.ts';
import { hostnameOf } from '../../base/addresses.ts';
import { POD_FOLDER } from '../../kube/cluster.ts';
import { checkAudience } from './audience.ts';
import { discover, secureUrl } from './discovery.ts';
import { getJson } from './get-json.ts';
import { invalid, shown } from './refusal.ts';
import type { KeySource, Published, TokenKind } from './token-kind.ts';

const SUBJECT = /^system:serviceaccount:([^:]+):[^:]+$/;
const AUDIENCES = ['codemode'];
const API_SERVER_NAME = /^kubernetes(\.default(\.svc(\..+)?)?)?$/;

/** The caller with this subject. A ServiceAccount has the groups that Kubernetes gives it. */
export function callerNamed(subject: string): Caller {
  const namespace = SUBJECT.exec(subject)?.[1];
  const groups = namespace
    ? ['system:serviceaccounts', `system:serviceaccounts:${namespace}`, 'system:authenticated']
    : [];
  return { subject, groups, claims: {} };
}

/** `folder` holds the pod's own `token` and the cluster's `ca.crt`. */
export function serviceAccountTokens(env: NodeJS.ProcessEnv, folder: string = POD_FOLDER): TokenKind {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = '443' } = env;
  if (!host) throw new Error('--service-account-auth works only in a pod: KUBERNETES_SERVICE_HOST is not set');
  if (!existsSync(join(folder, 'token'))) {
    throw new Error(`--service-account-auth needs the pod's own token in ${folder}: set automountServiceAccountToken`);
  }
  const apiServer = new URL(`https://${hostnameOf(host)}:${port}`);
  // These are read each time, since the kubelet rotates them.
  const read = (file: string): Promise<string> => readFile(join(folder, file), 'utf8');

  /** The API server has the cluster's CA, and is never reached through a proxy. */
  async function get(url: URL, signal: AbortSignal, headers?: Record<string, string>): ReturnType<typeof getJson> {
    if (url.origin !== apiServer.origin) return getJson(url, { signal, env, caSetting: 'NODE_EXTRA_CA_CERTS' });
    return getJson(url, { signal, env: {}, ca: await read('ca.crt'), headers });
  }

  async function askApiServer(signal: AbortSignal): Promise<Published> {
    const headers = { authorization: `Bearer ${(await read('token')).trim()}` };
    // The published jwks_uri may be outside the cluster, where the pod's token must not go.
    const [{ issuer: name }, jwks] = await Promise.all([
      get(new URL('/.well-known/openid-configuration', apiServer), signal, headers),
      get(new URL('/openid/v1/jwks', apiServer), signal, headers),
    ]);
    if (typeof name !== 'string') throw new Error('The API server names no issuer');
    return { name, jwks };
  }

  /** On EKS, a token may be signed by a key that only this URL publishes. The pod's token never goes there. */
  function issuerUrl(name: string): KeySource | undefined {
    const url = secureUrl(name);
    if (!url || url.href === apiServer.href || API_SERVER_NAME.test(url.hostname)) return undefined;
    return {
      title: "the cluster's issuer",
      url: name,
      optional: true,
      discover: (signal) => discover(name, (target) => get(target, signal)),
    };
  }

  return {
    source: { title: 'the Kubernetes API server', url: apiServer.origin, discover: askApiServer },
    secondSource: issuerUrl,
    mayIssue: () => true,
    identify(claims) {
      const { sub, aud } = claims;
      if (typeof sub !== 'string' || !SUBJECT.test(sub)) {
        return invalid(`The token's sub claim is ${shown(sub)}, and must name a ServiceAccount.`);
      }
      return checkAudience('aud', aud, AUDIENCES) ?? { caller: { ...callerNamed(sub), claims } };
    },
  };
}
