import { readFileSync } from 'node:fs';
import { stringify } from 'yaml';

export function projectFile(path) {
  return readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
}

/** The fenced blocks of one language in a page of the docs. */
export function examplesIn(page, language) {
  const blocks = projectFile(`docs/${page}`).matchAll(new RegExp(`^\`\`\`${language}\\n([^]*?)^\`\`\`$`, 'gm'));
  return Array.from(blocks, ([, text]) => text);
}

/** Stands in for a test's context in a suite's `before`. What it gathers runs at the suite's end, last first. */
export function suiteScope(after) {
  const steps = [];
  after(async () => {
    for (const step of steps.reverse()) await step();
  });
  return { after: (step) => void steps.push(step) };
}

export function resource(kind, name, spec) {
  return { apiVersion: 'codemode.dev/v1alpha1', kind, metadata: { name, namespace: 'default' }, spec };
}

export function policy(name, spec) {
  return resource('CodeModePolicy', name, { subjects: ['*'], upstreams: ['*'], ...spec });
}

export function yamlOf(...resources) {
  return resources.map((document) => stringify(document)).join('---\n');
}

/** The panels of the shipped dashboard, without the rows. */
export function dashboardPanels() {
  return JSON.parse(projectFile('deploy/grafana-dashboard.json')).panels.filter(({ type }) => type !== 'row');
}
