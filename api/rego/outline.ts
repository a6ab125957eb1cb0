/** What a module defines and refers to, from the syntax tree that `opa parse` prints. */
import { OPTIONAL_INPUTS, type OptionalInput } from './input.ts';
import { inputUse } from './input-use.ts';
import { labelsNamedIn } from './label-names.ts';

export interface CompiledRego {
  module: string;
  hasAllow: boolean;
  /** The only arguments that it can read, where that is certain. */
  reads?: string[];
  hasAsk?: true;
  /** The name under which the snapshot has its `data` document. */
  data?: string;
  /** Absent if it reads none of them. */
  uses?: OptionalInput[];
}

export interface Outline extends Omit<CompiledRego, 'module'> {
  /** The fields that it can reach without naming them, as in `walk(input)`. It includes those that it uses. */
  reaches: OptionalInput[];
  /** Its decision can depend on whether a tool is a read. */
  asksIfRead: boolean;
  /** Those that it tests for by name. */
  labelNames: string[];
}

export interface RegoError {
  message: string;
  line?: number;
  column?: number;
}

export interface Located {
  location?: { file: string; row: number; col: number };
}

export interface Term extends Located {
  type?: string;
  value?: unknown;
}

interface Rule extends Located {
  head: { ref: Term[]; args?: Term[] };
}

export interface ParsedModule {
  package: Located & { path: Term[] };
  annotations?: Array<Located & { schemas?: unknown }>;
  imports?: Array<{ path: Term; alias?: string }>;
  rules?: Rule[];
}

const PACKAGE = ['data', 'mcp', 'tools'];

export function errorAt({ location }: Located, message: string): RegoError {
  return { message, line: location?.row || undefined, column: location?.col || undefined };
}

/** `dataNames` are those of the policy's `dataFrom`. */
export function outlineOf(module: ParsedModule, dataNames: string[]): Outline & { errors: RegoError[] } {
  const hasAllow = decisionsOf(module).some(({ head }) => head.ref[0]?.value === 'allow');
  const { uses, reaches, asksIfRead } = fieldsTaken(module);
  return {
    hasAllow,
    reads: argumentsRead(module),
    ...(hasAsk(module) && { hasAsk: true }),
    ...(uses.length > 0 && { uses }),
    reaches,
    asksIfRead,
    labelNames: labelsNamedIn(module.rules),
    errors: errorsOf(module, dataNames),
  };
}

/** A function of that name is only a helper. */
export function hasAsk({ rules = [] }: ParsedModule): boolean {
  return rules.some(({ head }) => head.ref[0]?.value === 'ask' && !head.args?.length);
}

/** A module that takes an object whole uses a field in it if it has that field's name anywhere. */
function fieldsTaken(module: ParsedModule): Required<Pick<Outline, 'uses' | 'reaches' | 'asksIfRead'>> {
  const { paths, names } = inputUse(module);
  const leadingTo = (keys: string[]): string[][] =>
    paths.filter((path) => keys.every((key, index) => (path[index] ?? key) === key));
  const isUsed = (field: string): boolean => {
    const keys = field.split('.');
    return leadingTo(keys).some((path) => path.length >= keys.length || names.includes(keys.at(-1)!));
  };
  return {
    uses: OPTIONAL_INPUTS.filter(isUsed),
    reaches: OPTIONAL_INPUTS.filter((field) => leadingTo(field.split('.')).length > 0),
    asksIfRead: ['read_only', 'annotations.readOnlyHint'].some(isUsed),
  };
}

function decisionsOf({ rules = [] }: ParsedModule): Rule[] {
  return rules.filter(({ head }) => head.ref[0]?.value === 'allow' || head.ref[0]?.value === 'deny');
}

function errorsOf(module: ParsedModule, dataNames: string[]): RegoError[] {
  const { path } = module.package;
  if (path.length !== PACKAGE.length || leavesPackage(path))
    return [errorAt(module.package, 'the package must be mcp.tools')];
  const decisions = decisionsOf(module);
  if (decisions.length === 0 && !hasAsk(module))
    return [errorAt(module.package, 'there must be a rule named allow, deny or ask')];

  const functions = decisions.filter(({ head }) => head.args?.length);
  // These are always undefined, so a `deny` that relied on one would never fire.
  const absentData = usesOf('data', [module.imports, module.rules]).filter(
    (use) => leavesPackage(use) && !(use[1]?.type === 'string' && dataNames.includes(use[1].value as string)),
  );
  const noSuchData =
    dataNames.length > 0
      ? `there is no such data; dataFrom has ${dataNames.join(', ')}`
      : 'there is no data document; define the value in this module, or name it in dataFrom';
  // The compiler would follow a schema's $ref into its own files.
  const withSchemas = (module.annotations ?? []).filter(({ schemas }) => schemas);
  return [
    ...functions.map((rule) => errorAt(rule, 'allow and deny must be rules, not functions')),
    ...absentData.map(([data]) => errorAt(data!, noSuchData)),
    ...withSchemas.map((annotation) => errorAt(annotation, 'schemas annotations are not supported')),
  ];
}

function leavesPackage(path: Term[]): boolean {
  return PACKAGE.some((name, index) => path[index]?.value !== name);
}

/** Undefined unless every use of `input` names the field it reads, and within `arguments` the argument too. */
function argumentsRead(module: ParsedModule): string[] | undefined {
  const names = new Set<string>();
  for (const [, field, argument] of usesOf('input', [module.imports, module.rules])) {
    if (field?.type !== 'string') return undefined;
    if (field.value !== 'arguments') continue;
    if (argument?.type !== 'string') return undefined;
    names.add(argument.value as string);
  }
  return [...names].sort();
}

/** Each use of a variable, with the path that follows it. */
function usesOf(variable: string, node: unknown): Term[][] {
  if (typeof node !== 'object' || node === null) return [];
  const isVariable = (term?: Term): boolean => term?.type === 'var' && term.value === variable;
  const { type, value } = node as Term;
  if (isVariable(node)) return [[node]];
  if (type === 'ref' && isVariable((value as Term[])[0]))
    return [value as Term[], ...usesOf(variable, (value as Term[]).slice(1))];
  return Object.values(node).flatMap((child) => usesOf(variable, child));
}
