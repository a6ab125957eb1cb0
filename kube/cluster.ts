import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import type { RequestOptions } from 'node:https';
import { hostnameOf } from '../base/addresses.ts';

/** Where a pod has its ServiceAccount's `token`, its `namespace` and the cluster's `ca.crt`. */
export const POD_FOLDER = '/var/run/secrets/kubernetes.io/serviceaccount';

/** Where the API server is, and how to authenticate to it. */
export interface Cluster {
  server: string;
  /** The pod's, or that of the current context. */
  namespace: string;
  /** Whether `authenticate` gives the agent of a proxy, which must then be used. */
  isProxied?: boolean;
  /** Adds to the options. It is called for each request, since tokens rotate. */
  authenticate(options: RequestOptions): Promise<void>;
}

/** Uses KUBECONFIG, `~/.kube/config` or the pod's ServiceAccount, whichever comes first. */
export async function findCluster(env: NodeJS.ProcessEnv): Promise<Cluster> {
  const hasKubeconfig = Boolean(env.KUBECONFIG) || existsSync(`${env.HOME}/.kube/config`);
  if (hasKubeconfig) return (await import('./kubeconfig.ts')).readKubeconfig();

  // A pod needs only three files, and is spared the memory of the library that reads a kubeconfig.
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = '443' } = env;
  if (!host || !existsSync(`${POD_FOLDER}/token`)) {
    throw new Error('Found no cluster. Set KUBECONFIG, or mount a ServiceAccount token.');
  }
  const read = async (file: string): Promise<string> => (await readFile(`${POD_FOLDER}/${file}`, 'utf8')).trim();
  return {
    server: `https://${hostnameOf(host)}:${port}`,
    namespace: await read('namespace'),
    async authenticate(options) {
      const [ca, token] = await Promise.all([read('ca.crt'), read('token')]);
      options.ca = ca;
      Object.assign(options.headers!, { authorization: `Bearer ${token}` });
    },
  };
}
