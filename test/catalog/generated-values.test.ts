import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Ajv2020 } from 'ajv/dist/2020.js';
import fc from 'fast-check';
import { assertCompiles, refused } from './compiler.ts';
import { discover, tool } from './fixtures.ts';

const SEED = 20_270_102;
const key = fc.constantFrom('a', 'b', 'c-d', '0', 'new', 'constructor', 'toString', '*/', '名', '');
const scalar = fc.oneof(fc.string(), fc.integer(), fc.boolean(), fc.constant(null));
const some = (item) => fc.array<any>(item, { minLength: 1, maxLength: 3 });
const fields = (item) =>
  fc.uniqueArray<any, any>(fc.tuple(key, item, fc.boolean()), { selector: ([name]) => name, maxLength: 4 });

function objectOf(entries) {
  const required = entries.filter(([, , needed]) => needed).map(([name]) => name);
  const properties = Object.fromEntries(entries.map(([name, { schema }]) => [name, schema]));
  const values = Object.fromEntries(entries.map(([name, item]) => [name, item.values]));
  return { schema: { type: 'object', properties, required }, values: fc.record(values, { requiredKeys: required }) };
}

/** Each case is a schema with a generator of its values. Definitions are gathered in `$defs`. */
function casesWith($defs) {
  const define = (make) => {
    const name = `T${Object.keys($defs).length}`;
    const self = { $ref: `#/$defs/${name}` };
    $defs[name] = make(self);
    return self;
  };
  return fc.letrec<any>((tie) => ({
    any: fc.oneof({ maxDepth: 4 }, tie('leaf'), tie('nested'), tie('nested')),
    leaf: fc.oneof(
      fc.constant({ schema: { type: 'string' }, values: fc.string() }),
      fc.constant({ schema: { type: ['integer', 'boolean'] }, values: fc.oneof(fc.integer(), fc.boolean()) }),
      fc.constant({ schema: { type: 'number', nullable: true }, values: fc.option(fc.integer()) }),
      fc.string().map((description) => ({ schema: { description }, values: scalar })),
      some(scalar).map((list) => ({ schema: { enum: [...new Set(list)] }, values: fc.constantFrom(...list) })),
    ),
    nested: fc.oneof(
      tie('any').map(({ schema, values }) => ({
        schema: { type: 'array', items: schema },
        values: fc.array(values, { maxLength: 3 }),
      })),
      tie('any').map(({ schema, values }) => ({ schema: define(() => schema), values })),
      tie('any').map(({ schema, values }) => ({
        schema: define((self) => ({ anyOf: [schema, { type: 'array', items: self }] })),
        values: fc.oneof(values, fc.tuple(values, fc.tuple(values))),
      })),
      some(tie('any')).map((items) => ({
        schema: { anyOf: items.map(({ schema }) => schema) },
        values: fc.oneof(...items.map(({ values }) => values)),
      })),
      some(tie('any')).map((items) => ({
        schema: { type: 'array', prefixItems: items.map(({ schema }) => schema), minItems: 1, items: false },
        values: fc
          .tuple(fc.tuple(...items.map(({ values }) => values)), fc.integer({ min: 1, max: 3 }))
          .map(([all, length]) => all.slice(0, length)),
      })),
      fields(tie('any')).map(objectOf),
      fields(tie('any')).map((entries) => ({
        schema: { allOf: [objectOf(entries.slice(0, 2)).schema, objectOf(entries.slice(2)).schema] },
        values: objectOf(entries).values,
      })),
      fc.tuple<any>(fields(tie('any')), tie('any')).map(([entries, other]) => ({
        schema: { ...objectOf(entries).schema, additionalProperties: other.schema },
        values: objectOf([...entries, ['other', other, false]]).values,
      })),
    ),
  })).any;
}

test('values generated from a schema satisfy its declaration', () => {
  const ajv = new Ajv2020({ strict: false, ownProperties: true });
  const tools = [];
  const calls = [];
  for (let index = 0; index < 250; index++) {
    const $defs = {};
    const [{ schema, values }] = fc.sample<any>(casesWith($defs), { seed: SEED + index, numRuns: 1 });
    const inputSchema = { type: 'object', properties: { x: schema }, required: ['x'], $defs };
    const validate = ajv.compile(inputSchema);
    tools.push(tool(`t${index}`, '', inputSchema));
    for (const x of fc.sample(values, { seed: SEED, numRuns: 5 })) {
      assert.ok(validate({ x }), 'the generator must agree with a real validator');
      calls.push(`tools.s.t${index}(${JSON.stringify({ x })});`);
    }
    // A declaration of `unknown` would take every value, so one with a stated type must also refuse some.
    if (schema.type) calls.push(refused(`tools.s.t${index}({x: undefined});`));
  }
  const { discovery, view } = discover({ s: tools });
  assertCompiles(discovery.declarationFile(view), calls);
});
