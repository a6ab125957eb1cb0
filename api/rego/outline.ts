/** What a module defines and refers to, from the syntax tree that `opa parse` prints. */

export interface RegoError {
  message: string;
  line?: number;
  column?: number;
}

export interface Located {
  location?: { file: string; row: number; col: number };
}

interface Term extends Located {
  type?: string;
  value?: unknown;
}

export interface ParsedModule {
  package: Located & { path: Term[] };
  annotations?: Array<Located & { schemas?: unknown }>;
  rules?: Array<Located & { head: { ref: Term[]; args?: Term[] } }>;
}

const PACKAGE = ['data', 'mcp', 'tools'];

export function errorAt({ location }: Located, message: string): RegoError {
  return { message, line: location?.row || undefined, column: location?.col || undefined };
}

export function outlineOf(module: ParsedModule): { hasAllow: boolean; hasDeny: boolean; errors: RegoError[] } {
  const { path } = module.package;
  const decisions = (module.rules ?? []).filter(({ head }) => ['allow', 'deny'].includes(String(head.ref[0]?.value)));
  const defines = (name: string): boolean => decisions.some(({ head }) => head.ref[0]?.value === name);

  const errors: RegoError[] = [];
  if (path.length !== PACKAGE.length || leavesPackage(path))
    errors.push(errorAt(module.package, 'the package must be mcp.tools'));
  else if (decisions.length === 0) errors.push(errorAt(module.package, 'there must be a rule named allow or deny'));
  else
    errors.push(
      ...dataReferences(module).map((term) =>
        errorAt(term, 'there is no data document; define the value in this module'),
      ),
    );
  for (const rule of decisions.filter(({ head }) => head.args?.length)) {
    errors.push(errorAt(rule, 'allow and deny must be rules, not functions'));
  }
  // The compiler would follow a schema's $ref into its own files.
  for (const annotation of (module.annotations ?? []).filter(({ schemas }) => schemas)) {
    errors.push(errorAt(annotation, 'schemas annotations are not supported; input is checked against a fixed schema'));
  }
  return { hasAllow: defines('allow'), hasDeny: defines('deny'), errors };
}

function leavesPackage(path: Term[]): boolean {
  return PACKAGE.some((name, index) => path[index]?.value !== name);
}

/** These are always undefined, so a `deny` that relied on one would never fire. */
function dataReferences(node: unknown): Term[] {
  if (typeof node !== 'object' || node === null) return [];
  const { type, value } = node as Term;
  const path = type === 'ref' ? (value as Term[]) : [];
  if (path[0]?.type === 'var' && path[0].value === 'data' && leavesPackage(path)) return [node];
  return Object.values(node).flatMap(dataReferences);
}
