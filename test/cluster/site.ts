/**
 * A throwaway namespace on the cluster in KUBECONFIG, and a copy of the chart and examples that points at it.
 *
 * The tests need the image `codemode` or CODEMODE_IMAGE on the nodes, `jq`, a build, PostgreSQL's image, and a default
 * StorageClass or a free volume. With a checkout of 0.1.0 in CODEMODE_LAST_RELEASE and its image in CODEMODE_LAST_IMAGE,
 * they upgrade from that release. As root on the cluster's node, they also go through Traefik with an issuer and Chromium.
 */
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { parseDocument } from 'yaml';
import { ensureProgram, howToGet } from '../../scripts/programs.ts';
import { eventually } from '../support/eventually.ts';

const DEFAULT_IMAGE = `codemode:${JSON.parse(readFileSync('package.json', 'utf8')).version}`;
/** Where `codemode` is the name of the operator's namespace, in the manual and the manifests. */
const OWN_NAMESPACE =
  /(?<=-n |serviceaccount:|namespace: "?|(--namespaces|runsIn)=|-(in|from|onboarding|status)-|codemode-demo\.)codemode(?![\w-])/g;
export const CRDS = ['mcpupstreams.codemode.dev', 'codemodepolicies.codemode.dev'];
export const POOL = 'app.kubernetes.io/name=codemode,app.kubernetes.io/component=runtime';

const PATH = (['helm', 'kubectl'] as const)
  .map((name) => {
    const path = ensureProgram(name);
    if (!path) throw new Error(`This needs ${name}: ${howToGet(name)}.`);
    return dirname(path);
  })
  .reduce((path, folder) => path + delimiter + folder, process.env.PATH);

export const ENV = { ...process.env, PATH };

export const urlOf = ({ status: { podIP } }) => `http://${isIPv6(podIP) ? `[${podIP}]` : podIP}:3000`;

export function run(program, args, { input = '', cwd = '.' } = {}) {
  return new Promise<string>((resolve, reject) => {
    const options = { cwd, env: ENV, timeout: 240_000, maxBuffer: 2 ** 24 };
    const child = execFile(program, args, options, (error, stdout) =>
      error ? reject(new Error(error.message + stdout)) : resolve(stdout),
    );
    child.stdin.end(input || undefined);
  });
}

/** Pod Security is enforced there, so every pod that starts has passed the restricted standard. */
export async function openNamespace(name = `codemode-test-${randomBytes(3).toString('hex')}`) {
  const kubectl = (...args) => run('kubectl', ['--namespace', name, ...args]);
  await kubectl('create', 'namespace', name);
  await kubectl('label', 'namespace', name, 'pod-security.kubernetes.io/enforce=restricted');
  const get = async (...args) => JSON.parse(await kubectl('get', '--output=json', ...args));
  const askPod = (pod, path) => kubectl('get', '--raw', `/api/v1/namespaces/${name}/pods/${pod}:9464/proxy/${path}`);
  return {
    name,
    askPod,
    /** Any change to a pod has the kubelet update its mounts at once. */
    refreshMounts: (pod) => kubectl('annotate', '--overwrite', `pod/${pod}`, `touched=${Date.now()}`),
    statusOf: async (pod) => JSON.parse(await askPod(pod, 'status')),
    kubectl,
    get,
    pods: async (selector) => (await get('pods', '--selector', selector)).items,
    /** The URL of each pod of the pool that is not terminating. */
    poolUrls: async () =>
      (await get('pods', '--selector', POOL)).items.filter(({ metadata }) => !metadata.deletionTimestamp).map(urlOf),
    patch: (object, patch) => kubectl('patch', object, '--type=merge', '--patch', JSON.stringify(patch)),
    apply: (...items) =>
      run('kubectl', ['--namespace', name, 'apply', '--filename=-'], {
        input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
      }),
    ready: (...objects) => kubectl('wait', '--for=condition=Ready', '--timeout=90s', ...objects),
    rolledOut: (deployment) => kubectl('rollout', 'status', `deployment/${deployment}`, '--timeout=150s'),
    async close() {
      await run('helm', ['uninstall', 'codemode', '--namespace', name, '--ignore-not-found']);
      await kubectl('delete', 'namespace', name, '--wait=false');
    },
  };
}

export async function openSite() {
  const image = process.env.CODEMODE_IMAGE ?? (await imageOnNodes());
  // CRDs that were here before hold somebody's resources, so they are neither replaced nor deleted.
  const ownsCrds = (await run('kubectl', ['get', 'crd', ...CRDS, '--ignore-not-found'])) === '';
  const namespace = await openNamespace();
  const localize = (text) =>
    text
      .replaceAll(DEFAULT_IMAGE, image)
      .replaceAll('team-*', `${namespace.name}-*`)
      .replace(OWN_NAMESPACE, namespace.name);
  const cwd = copyManifests(localize, image, ownsCrds);

  return {
    ...namespace,
    image,
    ownsCrds,
    read: (file) => readFileSync(join(cwd, file), 'utf8'),
    helm: (...args) => run('helm', ['--namespace', namespace.name, ...args], { cwd }),
    shell: (script) => run('bash', ['-euo', 'pipefail', '-c', localize(script)], { cwd }),
    async close() {
      rmSync(cwd, { recursive: true });
      await namespace.close();
      const kept = `codemode-operator-status-${namespace.name}`;
      await run('kubectl', ['delete', 'clusterrole,clusterrolebinding', kept, '--ignore-not-found']);
      if (ownsCrds) await run('kubectl', ['delete', 'crd', ...CRDS, '--ignore-not-found']);
    },
  };
}

/** A node reports a newly loaded image after a delay. */
async function imageOnNodes() {
  const found = await eventually(async () => {
    const names = await run('kubectl', ['get', 'nodes', '--output=jsonpath={.items[*].status.images[*].names[*]}']);
    const images = new Set(names.split(' ').filter((name) => /(^|\/)codemode:/.test(name)));
    assert.ok(
      images.size > 0,
      'No node has a codemode image. Load one, or set CODEMODE_IMAGE to one that can be pulled.',
    );
    return [...images];
  }, 60_000);
  assert.ok(found.length === 1, `Set CODEMODE_IMAGE to one of: ${found.join(', ')}`);
  return found[0];
}

function copyManifests(localize, image, ownsCrds) {
  const folder = mkdtempSync(join(tmpdir(), 'codemode-cluster-'));
  const edit = (file, change) => writeFileSync(join(folder, file), change(readFileSync(file, 'utf8')));
  for (const part of ['charts', 'deploy']) cpSync(part, join(folder, part), { recursive: true });
  edit('deploy/install.yaml', localize);
  for (const file of readdirSync('deploy/examples')) edit(`deploy/examples/${file}`, localize);
  edit('charts/codemode/values.yaml', (text) => {
    const values = parseDocument(text);
    const colon = image.lastIndexOf(':');
    values.setIn(['image', 'repository'], image.slice(0, colon));
    values.setIn(['image', 'tag'], image.slice(colon + 1));
    values.setIn(['crds', 'install'], ownsCrds);
    return values.toString();
  });
  return folder;
}
