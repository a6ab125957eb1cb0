/** From a policy's `dataFrom` to the `data` document of its Rego. */
import { LRUCache } from 'lru-cache';
import { MIB } from '../base/units.ts';
import type { Reading } from '../base/yaml-to-json.ts';
import type { Problem } from './problem.ts';
import type { PolicySpec } from './policy-spec.ts';

/** A ConfigMap is used only if this label is "true". */
export const DATA_LABEL = 'codemode.dev/data';

const MAX_DATA_BYTES = MIB;

export interface ConfigMapLike {
  metadata: { name: string; namespace?: string; labels?: Record<string, string> | null };
  data?: Record<string, string> | null;
}

interface DataFault {
  reason: 'ConfigMapNotFound' | 'ConfigMapNotLabelled' | 'ConfigMapKeyNotFound' | 'ConfigMapInvalid';
  message: string;
}

type DataFrom = NonNullable<PolicySpec['dataFrom']>;

/** By text, since every edit in a namespace renders all its policies again. */
const readings = new LRUCache<string, Reading>({ maxSize: 16 * MIB, sizeCalculation: (_, text) => text.length + 1 });

/** The document as JSON in UTF-8. It is whole or there is none, since a `deny` does not fire on data that is absent. */
export async function dataOf(
  dataFrom: DataFrom,
  configMaps: ConfigMapLike[],
): Promise<Uint8Array | { reason: string; problems: Problem[] }> {
  const members: string[] = [];
  const faults: Array<DataFault & Problem> = [];
  for (const [index, { name, configMapKeyRef }] of dataFrom.entries()) {
    const value = await valueOf(configMapKeyRef, configMaps);
    if (typeof value === 'string') members.push(`${JSON.stringify(name)}:${value}`);
    else faults.push({ ...value, path: ['spec', 'dataFrom', index, 'configMapKeyRef'] });
  }
  if (faults[0]) return { reason: faults[0].reason, problems: faults };

  const data = new TextEncoder().encode(`{${members.join(',')}}`);
  if (data.length <= MAX_DATA_BYTES) return data;
  const message = `its data has ${data.length} bytes as JSON, and the limit is ${MAX_DATA_BYTES / MIB} MiB`;
  return { reason: 'ConfigMapInvalid', problems: [{ path: ['spec', 'dataFrom'], message }] };
}

async function valueOf(
  { name, key }: DataFrom[number]['configMapKeyRef'],
  configMaps: ConfigMapLike[],
): Promise<string | DataFault> {
  const label = `the label ${DATA_LABEL}: "true"`;
  const [configMap, twin] = configMaps.filter(({ metadata }) => metadata.name === name);
  if (!configMap) return { reason: 'ConfigMapNotFound', message: `there is no ConfigMap "${name}" with ${label}` };
  if (twin) return { reason: 'ConfigMapInvalid', message: `there are several ConfigMaps named "${name}"` };
  if (configMap.metadata.labels?.[DATA_LABEL] !== 'true') {
    return { reason: 'ConfigMapNotLabelled', message: `ConfigMap "${name}" needs ${label}` };
  }
  if (!configMap.data || !Object.hasOwn(configMap.data, key)) {
    return { reason: 'ConfigMapKeyNotFound', message: `ConfigMap "${name}" has no key "${key}" under data` };
  }

  const text = configMap.data[key]!;
  const reading = readings.get(text) ?? (await import('../base/yaml-to-json.ts')).yamlToJson(text, MAX_DATA_BYTES);
  readings.set(text, reading);
  if ('json' in reading) return reading.json;
  return { reason: 'ConfigMapInvalid', message: `key "${key}" of ConfigMap "${name}" ${reading.flaw}` };
}
