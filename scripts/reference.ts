/** Writes the parts of the docs that come from the code: the fields of both kinds, and the Rego built-ins. */
import { readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import { BUILTINS } from '../api/rego/capabilities.ts';
import { policySpec } from '../api/policy-spec.ts';
import { upstreamSpec } from '../api/upstream-spec.ts';

type Schema = z.core.JSONSchema.JSONSchema;

/** Rego writes these as operators. */
const OPERATORS = /^(internal\..*|and|assign|div|eq|equal|gte?|lte?|minus|mul|neq|or|plus|rem)$/;

const PARTS: Record<string, string> = {
  upstream: fieldTable(upstreamSpec),
  policy: fieldTable(policySpec),
  builtins: [...BUILTINS]
    .filter((name) => !OPERATORS.test(name))
    .sort()
    .map(code)
    .join(', '),
};

export const PAGES = ['policy', 'resources'].map((name) => new URL(`../docs/reference/${name}.md`, import.meta.url));

export function withReference(page: string): string {
  return page.replace(
    /(<!-- generated: (\w+) -->\n)[^]*?(?=<!-- end -->)/g,
    (_, mark: string, name: string) => `${mark}${PARTS[name]}\n\n`,
  );
}

/** A row for each field of the spec. The fields inside one are only named, and `kubectl explain` describes them. */
function fieldTable(spec: z.ZodType): string {
  const { properties = {}, required = [] } = z.toJSONSchema(spec, { io: 'input' });
  const rows = Object.entries(properties as Record<string, Schema>).map(([name, field]) => {
    const scalarDefault = ['string', 'boolean'].includes(typeof field.default)
      ? `, default ${code(field.default)}`
      : '';
    return `| ${code(name)} | ${typeOf(field)}${required.includes(name) ? ', required' : scalarDefault} | ${field.description} |`;
  });
  return ['| Field | Type | Description |', '|---|---|---|', ...rows].join('\n');
}

function typeOf(field: Schema): string {
  return field.enum ? field.enum.map(code).join(' or ') : code(shapeOf(field));
}

function shapeOf({ type, items, properties }: Schema): string {
  if (items) return `[${shapeOf(items as Schema)}]`;
  if (properties) return `{${Object.keys(properties).join(', ')}}`;
  return type === 'object' ? 'map' : String(type);
}

function code(text: unknown): string {
  return `\`${String(text)}\``;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const page of PAGES) writeFileSync(page, withReference(readFileSync(page, 'utf8')));
}
