import type * as Yaml from 'js-yaml';
import { depthOf } from '../../../base/json-text.ts';
import { parseJson } from '../../../base/json.ts';
import { load, textOf, type LibraryFunction, type Input } from './library-function.ts';
import { checkDepth, MAX_DEPTH, TooLarge, type Room } from './room.ts';

const yaml = (): typeof Yaml => load('js-yaml');

/** The parser holds an event for each node, and a node begins at one of these. */
const NODE_START = /[\n\r,[{]|[-:?][ \t]/g;
const NODE_BYTES = 96;
const MERGED_KEY_BYTES = 32;
const INT = 'tag:yaml.org,2002:int';

let schemas: { reading: Yaml.Schema; writing: Yaml.Schema } | undefined;

/** `007`, `0644` and `+4930123456` stay text, since no number prints like that. */
function readInteger(source: string, isExplicit: boolean): unknown {
  if (/^-?(?:0|[1-9]\d*)$/.test(source)) return parseJson(source);
  if (!isExplicit && /^[-+]?\d+$/.test(source)) return source;
  const value = yaml().intCoreTag.resolve(source, isExplicit, INT);
  return typeof value === 'number' && !Number.isSafeInteger(value) ? source : value;
}

/** An application's own tag is kept as a key: `!Ref name` is `{"!Ref": "name"}`. */
function localTags(): Yaml.TagDefinition[] {
  const { defineScalarTag, defineSequenceTag, defineMappingTag, mapTag } = yaml();
  const any = { matchByTagPrefix: true, identify: () => false };
  const inner = <T>(tagged: Record<string, T>): T => Object.values(tagged)[0]!;
  return [
    defineScalarTag('!', { ...any, resolve: (source, _, tag) => ({ [tag]: source }) }),
    defineSequenceTag<Record<string, unknown[]>>('!', {
      ...any,
      create: (tag) => ({ [tag]: [] }),
      addItem: (tagged, item) => void inner(tagged).push(item),
    }),
    defineMappingTag<Record<string, Record<string, unknown>>>('!', {
      ...any,
      create: (tag) => ({ [tag]: {} }),
      addPair: (tagged, key, value) => mapTag.addPair(inner(tagged), key, value),
      has: (tagged, key) => mapTag.has(inner(tagged), key),
      keys: mapTag.keys,
      get: mapTag.get,
    }),
  ];
}

function createSchemas(): NonNullable<typeof schemas> {
  const { CORE_SCHEMA, DUMP_SCHEMA, intCoreTag, mergeTag } = yaml();
  const written = DUMP_SCHEMA.lookupScalarTag(INT)!;
  const identify = (value: unknown): boolean => typeof value === 'bigint' || written.identify(value);
  return {
    reading: CORE_SCHEMA.withTags({ ...intCoreTag, resolve: readInteger }, mergeTag, localTags()),
    writing: DUMP_SCHEMA.withTags({ ...written, identify }),
  };
}

/** Empty documents are left out. */
function documentsIn(input: Input, room: Room): unknown[] {
  const text = textOf(input);
  room.takeForEach(NODE_START, text, NODE_BYTES);
  const { reading: schema } = (schemas ??= createSchemas());
  const limits = { maxDepth: MAX_DEPTH, maxTotalMergeKeys: room.bytes / MERGED_KEY_BYTES };
  try {
    return yaml()
      .loadAll(text, { schema, ...limits })
      .filter((document) => document !== null);
  } catch (error) {
    if (!(error instanceof yaml().YAMLException)) throw error;
    const { reason, mark } = error;
    const message = `YAML${mark ? ` line ${mark.line + 1}, column ${mark.column + 1}` : ''}: ${reason}.`;
    throw /maxDepth|maxTotalMergeKeys/.test(reason) ? new TooLarge(message) : new SyntaxError(message);
  }
}

export const YAML_FUNCTIONS = {
  parseAllYaml: (input, _, room) => documentsIn(input, room),

  parseYaml(input, _, room) {
    const documents = documentsIn(input, room);
    if (documents.length <= 1) return documents[0] ?? null;
    throw new SyntaxError(`The text has ${documents.length} YAML documents. YAML.parseAll(text) gives them all.`);
  },

  printYaml(input, _, room) {
    const json = String(input);
    const depth = depthOf(json) ?? 0;
    checkDepth(depth);
    // Each value, and each line of a text, may be indented as far as the deepest.
    room.takeForEach(/[,[{]|\\n/g, json, NODE_BYTES + 2 * depth);
    return yaml().dump(parseJson(json), { schema: (schemas ??= createSchemas()).writing, lineWidth: -1 });
  },
} satisfies Record<string, LibraryFunction>;
