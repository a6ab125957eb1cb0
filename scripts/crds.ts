/** Writes the CRDs from the schemas in `api/`. They are in the chart, and `crds/` has links to them. */
import { writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { stringify } from 'yaml';
import { z } from 'zod';
import { isRestriction } from '../api/empty-fields.ts';
import { codeModePolicy, GROUP, mcpUpstream, VERSION } from '../api/resources.ts';
import { needsOneOf } from '../api/upstream-spec.ts';
import { policyStatus, upstreamStatus } from '../api/statuses.ts';

interface Schema {
  [keyword: string]: unknown;
  properties?: Record<string, Schema>;
  required?: string[];
  items?: Schema;
}

const READY = '.status.conditions[?(@.type=="Ready")]';

const KINDS = [
  {
    names: { kind: 'McpUpstream', plural: 'mcpupstreams', shortNames: ['mcpu'] },
    resource: mcpUpstream,
    status: upstreamStatus,
    columns: [
      { name: 'Tools', type: 'integer', jsonPath: '.status.toolCount' },
      { name: 'URL', type: 'string', jsonPath: '.spec.url', priority: 1 },
    ],
  },
  {
    names: { kind: 'CodeModePolicy', plural: 'codemodepolicies', shortNames: ['cmpol'] },
    resource: codeModePolicy,
    status: policyStatus,
    columns: [
      { name: 'Upstreams', type: 'string', jsonPath: '.spec.upstreams' },
      { name: 'Subjects', type: 'string', jsonPath: '.spec.subjects', priority: 1 },
    ],
  },
];

/** Sets of fields of which an object has exactly one. Zod checks that in code, which JSON Schema does not carry. */
const ALTERNATIVES = [
  ['bearer', 'clientCredentials', 'tokenExchange', 'perUser'],
  ['value', 'secretKeyRef', 'fromCaller'],
];

/** From JSON Schema to the subset that Kubernetes takes. */
function structural({ additionalProperties, properties, items, ...keywords }: Schema): Schema {
  delete keywords.$schema;
  if (keywords.maximum === Number.MAX_SAFE_INTEGER) delete keywords.maximum;
  if (keywords.minimum === Number.MIN_SAFE_INTEGER) delete keywords.minimum;
  if (items) return { ...keywords, items: structural(items) };
  // A map, whose keys are always strings.
  delete keywords.propertyNames;
  if (!properties) return { ...keywords, additionalProperties };
  return {
    ...keywords,
    properties: Object.fromEntries(Object.entries(properties).map(([name, field]) => [name, structural(field)])),
    ...(additionalProperties === false && closed(Object.keys(properties))),
  };
}

/**
 * Unless a client asks for strict validation, the API server drops unknown fields, and a policy that has lost a
 * misspelt `deny` allows more than was meant. So they are kept, for the operator to refuse. A rule cannot name them,
 * but it can count them, which refuses them sooner and for every client.
 */
function closed(fields: string[]): Schema {
  const count = (some: string[]): string => some.map((field) => `(has(self.${field}) ? 1 : 0)`).join(' + ');
  const alternatives = ALTERNATIVES.filter((set) => set.every((field) => fields.includes(field)));
  return {
    'x-kubernetes-preserve-unknown-fields': true,
    'x-kubernetes-validations': [
      {
        rule: `size(dyn(self)) <= ${count(fields)}`,
        message: `has an empty or unknown field; the fields are ${fields.join(', ')}`,
      },
      ...alternatives.map((set) => ({ rule: `${count(set)} == 1`, message: needsOneOf(set) })),
    ],
  };
}

/** The API server drops a null unless the field may hold one. Kept, it fails the count in `closed`. */
function keepNulls(schema: Schema, fields = Object.keys(schema.properties ?? {})): void {
  for (const name of fields) {
    const field = schema.properties![name]!;
    if (!schema.required?.includes(name)) field.nullable = true;
    keepNulls(field.items ?? field);
  }
}

function schemaOf({ resource, status }: (typeof KINDS)[number]): Schema {
  const convert = (schema: z.ZodType): Schema => z.toJSONSchema(schema, { io: 'input' }) as Schema;
  const root = convert(resource);
  const spec = root.properties!.spec!;
  keepNulls(spec, Object.keys(spec.properties!).filter(isRestriction));
  const statusSchema = convert(status);
  Object.assign(statusSchema.properties!.conditions!, {
    'x-kubernetes-list-type': 'map',
    'x-kubernetes-list-map-keys': ['type'],
  });
  const envelope = { apiVersion: { type: 'string' }, kind: { type: 'string' }, metadata: { type: 'object' } };
  const properties = { ...envelope, spec, status: statusSchema };
  return structural({ ...root, properties, required: ['spec'] });
}

function definitionOf(kind: (typeof KINDS)[number]): object {
  const { names, columns } = kind;
  const version = {
    name: VERSION,
    served: true,
    storage: true,
    subresources: { status: {} },
    additionalPrinterColumns: [
      { name: 'Ready', type: 'string', jsonPath: `${READY}.status` },
      { name: 'Reason', type: 'string', jsonPath: `${READY}.reason` },
      ...columns,
      { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
      { name: 'Message', type: 'string', jsonPath: `${READY}.message`, priority: 1 },
    ],
    schema: { openAPIV3Schema: schemaOf(kind) },
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${names.plural}.${GROUP}` },
    spec: { group: GROUP, scope: 'Namespaced', names: { ...names, categories: ['codemode'] }, versions: [version] },
  };
}

/** The text of each file, by its path. */
export function crdFiles(): Array<[path: string, text: string]> {
  return KINDS.map((kind) => [
    fileURLToPath(new URL(`../charts/codemode/files/crds/${kind.names.plural}.yaml`, import.meta.url)),
    '# Generated by `npm run crds` from api/resources.ts.\n' +
      stringify(definitionOf(kind), { lineWidth: 0, aliasDuplicateObjects: false }),
  ]);
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const [path, text] of crdFiles()) writeFileSync(path, text);
}
