import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import assert from 'node:assert/strict';
import { Agent, fetch } from 'undici';
import { parse } from 'yaml';
import { findProgram } from '../../scripts/programs.ts';
import { eventually } from './eventually.ts';

const PLURALS = { CodeModePolicy: 'codemodepolicies' };

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as any;
  await once(server.close(), 'close');
  return port;
}

/** The path of an object, or of its collection if it has no name. */
export function pathOf({ apiVersion, kind, metadata: { namespace, name } }: any) {
  const plural = PLURALS[kind] ?? `${kind.toLowerCase()}s`;
  const parts = [
    apiVersion === 'v1' ? 'api' : 'apis',
    apiVersion,
    namespace && `namespaces/${namespace}`,
    plural,
    name,
  ];
  return `/${parts.filter(Boolean).join('/')}`;
}

/** A real etcd and kube-apiserver on loopback, with RBAC on and the CRDs installed. Nothing runs its pods. */
export async function startApiServer() {
  const folder = mkdtempSync(join(tmpdir(), 'codemode-api-'));
  const [port, etcdPort, peerPort] = await Promise.all([freePort(), freePort(), freePort()]);
  const url = `https://127.0.0.1:${port}`;
  const etcdUrl = `http://127.0.0.1:${etcdPort}`;
  const tls = certify(folder);
  writeFileSync(join(folder, 'tokens'), 'admin,admin,admin,system:masters\n');

  const run = (program, flags) => {
    const log = openSync(join(folder, `${program}.log`), 'a');
    const child = spawn(findProgram(program), flags, { cwd: folder, stdio: ['ignore', log, log] });
    const exited = once(child, 'exit');
    const kill = () => child.kill('SIGKILL');
    process.once('exit', kill);
    return () => (process.off('exit', kill), kill(), exited);
  };

  const dispatcher = new Agent({ connect: { ca: tls.cert } });
  /** As the administrator. */
  async function request(method, path, body?, type = 'application/json'): Promise<any> {
    const headers = { authorization: 'Bearer admin', 'content-type': type };
    const response = await fetch(url + path, { method, dispatcher, headers, body: body && JSON.stringify(body) });
    const text = await response.text();
    const reply = text.startsWith('{') ? JSON.parse(text) : { message: text };
    if (!response.ok) throw Object.assign(new Error(reply.message), { status: response.status });
    return reply;
  }
  const create = (object) =>
    request('POST', pathOf({ ...object, metadata: { namespace: object.metadata.namespace } }), object);

  const stopEtcd = run('etcd', [
    '--data-dir=etcd',
    `--listen-client-urls=${etcdUrl}`,
    `--advertise-client-urls=${etcdUrl}`,
    `--listen-peer-urls=http://127.0.0.1:${peerPort}`,
    '--unsafe-no-fsync',
  ]);
  let stopServer;
  async function resume() {
    stopServer = run('kube-apiserver', [
      `--etcd-servers=${etcdUrl}`,
      `--secure-port=${port}`,
      '--bind-address=127.0.0.1',
      '--advertise-address=127.0.0.1',
      '--endpoint-reconciler-type=none',
      '--service-cluster-ip-range=10.96.0.0/24',
      '--tls-cert-file=cert',
      '--tls-private-key-file=key',
      '--token-auth-file=tokens',
      '--authorization-mode=RBAC',
      '--service-account-issuer=https://kubernetes.default.svc',
      '--service-account-key-file=key',
      '--service-account-signing-key-file=key',
      '--disable-admission-plugins=ServiceAccount',
    ]);
    await eventually(() => request('GET', '/readyz'), 120_000);
  }
  await resume();

  for (const plural of ['mcpupstreams', 'codemodepolicies']) {
    const crd = await create(parse(readFileSync(new URL(`../../crds/${plural}.yaml`, import.meta.url), 'utf8')));
    await eventually(async () => {
      const { status } = await request('GET', pathOf(crd));
      assert.equal(status.conditions.find(({ type }) => type === 'Established').status, 'True');
    });
  }

  let kubeconfigs = 0;
  return {
    url,
    tls,
    request,
    create,
    get: (object) => request('GET', pathOf(object)),
    patch: (object, patch, subresource = '') =>
      request('PATCH', pathOf(object) + subresource, patch, 'application/merge-patch+json'),
    delete: (object) => request('DELETE', pathOf(object)),

    /** Writes a kubeconfig, and gives its path. */
    kubeconfig({ namespace = 'default', token = 'admin', server = url } = {}) {
      const path = join(folder, `kubeconfig-${kubeconfigs++}`);
      const config = {
        apiVersion: 'v1',
        kind: 'Config',
        clusters: [{ name: 'test', cluster: { server, 'certificate-authority': join(folder, 'cert') } }],
        users: [{ name: 'test', user: { token } }],
        contexts: [{ name: 'test', context: { cluster: 'test', user: 'test', namespace } }],
        'current-context': 'test',
      };
      writeFileSync(path, JSON.stringify(config));
      return path;
    },

    /** Ends the API server. `resume` starts it again on the same data. */
    interrupt: () => stopServer(),
    resume,
    async stop() {
      await Promise.all([dispatcher.destroy(), stopServer(), stopEtcd()]);
      rmSync(folder, { recursive: true });
    },
  };
}

function certify(folder) {
  const subject = ['-subj', '/CN=test', '-addext', 'subjectAltName=IP:127.0.0.1'];
  const flags = ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-keyout', 'key', '-out', 'cert', ...subject];
  execFileSync('openssl', flags, { cwd: folder, stdio: 'pipe' });
  return { key: readFileSync(join(folder, 'key')), cert: readFileSync(join(folder, 'cert')) };
}
