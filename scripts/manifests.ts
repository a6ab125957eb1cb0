/** Writes the manifests that are derived from others. With --check, names those that are out of date instead. */
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { parseAllDocuments, parseDocument, visit } from 'yaml';
import { ensureProgram, howToGet } from './programs.ts';

const CHART = 'charts/codemode';
const NAMESPACE = 'codemode';
const SIDECAR_EXAMPLE = 'deploy/examples/sidecar.yaml';

const run = (program: string, ...args: string[]): string => execFileSync(program, args, { encoding: 'utf8' });

function crdTemplate(file: string): string {
  const crd = parseDocument(readFileSync(file, 'utf8'));
  crd.setIn(['metadata', 'annotations', 'helm.sh/resource-policy'], 'keep');
  return [
    `{{/* Generated from ${file} by \`npm run manifests\`. */}}`,
    '{{- if and .Values.operator.enabled .Values.crds.install }}',
    crd.toString({ lineWidth: 0 }).replaceAll('{{', '{{ "{{" }}').trim(),
    '{{- end }}\n',
  ].join('\n');
}

function plainManifests(): string {
  const helm = ensureProgram('helm');
  if (!helm) throw new Error(`This needs helm: ${howToGet('helm')}.`);
  const objects = parseAllDocuments(run(helm, 'template', 'codemode', CHART, '--namespace', NAMESPACE, '--skip-tests'));
  for (const object of objects) {
    visit(object, { Pair: (_, { key }) => (/^helm\.sh\/|\/managed-by$/.test(String(key)) ? visit.REMOVE : undefined) });
  }
  return [
    `# Generated from ${CHART} by \`npm run manifests\`.\n`,
    `apiVersion: v1\nkind: Namespace\nmetadata:\n  name: ${NAMESPACE}\n`,
    ...objects.map((object) => object.toString({ lineWidth: 0, flowCollectionPadding: false })),
  ].join('');
}

function update(file: string, content: string): void {
  if (existsSync(file) && readFileSync(file, 'utf8') === content) return;
  if (process.argv.includes('--check')) {
    console.error(`${file} is out of date: run \`npm run manifests\`.`);
    process.exitCode = 1;
    return;
  }
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, content);
}

for (const file of readdirSync('crds')) update(`${CHART}/templates/crds/${file}`, crdTemplate(`crds/${file}`));
update('deploy/install.yaml', plainManifests());
update(SIDECAR_EXAMPLE, run(process.execPath, 'dist/cli/main.js', 'inject', SIDECAR_EXAMPLE));
