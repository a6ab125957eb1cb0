import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { parseAllDocuments } from 'yaml';

export const CHART = 'charts/codemode';

export async function helm(...args) {
  return (await promisify(execFile)('helm', args, { maxBuffer: 2 ** 24 })).stdout;
}

/** As Kubernetes reads a stream. */
export function objectsIn(text) {
  return parseAllDocuments(text, { version: '1.1' })
    .map((document) => document.toJS())
    .filter(Boolean);
}

/** The chart's objects in the namespace `team`, with settings as for `--set`. */
export async function render(...settings) {
  const flags = settings.flatMap((setting) => ['--set', setting]);
  const objects = objectsIn(await helm('template', 'release', CHART, '--namespace', 'team', ...flags));
  const all = (kind) => objects.filter((object) => object.kind === kind);
  const one = (kind, name = 'codemode') => all(kind).find((object) => object.metadata.name === name);
  const pod = one('Deployment').spec.template;
  return { objects, all, one, pod, pool: pod.spec.containers[0] };
}
