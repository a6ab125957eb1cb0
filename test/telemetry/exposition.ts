const SAMPLE = /^(\w+)(?:\{(.*)\})? (\S+)$/gm;
const LABEL = /(\w+)="((?:[^"\\]|\\.)*)"/g;

/** The samples in the text that `/metrics` serves. */
export function samplesOf(text) {
  return [...text.matchAll(SAMPLE)].map(([, name, labels = '', value]) => ({
    name,
    id: `${name}{${labels}}`,
    labels: Object.fromEntries([...labels.matchAll(LABEL)].map(([, key, quoted]) => [key, JSON.parse(`"${quoted}"`)])),
    value: Number(value),
  }));
}

/** The sum of the samples that have these labels, or undefined if there is none. */
export function total(text, name, labels = {}) {
  const found = samplesOf(text).filter(
    (sample) => sample.name === name && Object.entries(labels).every(([key, value]) => sample.labels[key] === value),
  );
  return found.length === 0 ? undefined : found.reduce((sum, { value }) => sum + value, 0);
}

export function ownSeries(text) {
  return samplesOf(text)
    .map(({ id }) => id)
    .filter((id) => id.startsWith('codemode_'));
}
