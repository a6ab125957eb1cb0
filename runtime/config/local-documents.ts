/** Reads the YAML and JSON files given with `-f`. */
import { isMap, isNode, isScalar, isSeq, LineCounter, parseAllDocuments, type Node, type YAMLError } from 'yaml';
import { z } from 'zod';
import { check, type Problem } from '../../api/problem.ts';
import type { SecretLike } from '../../api/secrets.ts';
import { isRecord } from '../json.ts';
import type { Finding, Place } from './local-finding.ts';

export interface Resource {
  value: Record<string, unknown>;
  /** Where a field is written, or else the nearest one above it. */
  locate(problem: Pick<Problem, 'path' | 'line' | 'column'>): Place;
}

export interface Documents {
  resources: Resource[];
  secrets: Resource[];
  /** What could not be read, and so might have been any policy. */
  unreadable: Finding[];
}

export function readDocuments(file: string, text: string): Documents {
  const lineCounter = new LineCounter();
  const placeAt = (offset: number): Place => {
    const { line, col } = lineCounter.linePos(offset);
    return { file, line, column: col };
  };
  const found: Documents = { resources: [], secrets: [], unreadable: [] };

  for (const document of parseAllDocuments(text, {
    lineCounter,
    prettyErrors: false,
    merge: true,
    logLevel: 'silent',
  })) {
    const locator =
      (prefix: PropertyKey[]): Resource['locate'] =>
      (problem) =>
        locate(document.contents, [...prefix, ...problem.path], problem, text, placeAt);
    // An unknown tag is only a warning to the parser, yet `deny: [!admin_tool]` would deny nothing.
    const [fault] = [...document.errors, ...document.warnings];
    try {
      if (fault) found.unreadable.push({ ...placeAt(fault.pos[0]), severity: 'error', message: syntaxMessage(fault) });
      else sort(document.toJS(), [], locator, found);
    } catch {
      found.unreadable.push({ ...placeAt(document.range[0]), severity: 'error', message: BAD_ALIAS });
    }
  }
  return found;
}

const BAD_ALIAS =
  'this document has a YAML alias that cannot be resolved; put quotes around a value that starts with *';

/** The parser's message may go on to quote the text, which may be a secret. */
function syntaxMessage({ code, message }: YAMLError): string {
  const hint = code === 'BAD_ALIAS' ? '; put quotes around a value that starts with *' : '';
  return `not valid YAML: ${message.split(/: |["\\]/, 1)[0]!.trim()}${hint}`;
}

const OURS = /code-?mode|mcp-?upstream/i;

function sort(
  value: unknown,
  path: PropertyKey[],
  locator: (prefix: PropertyKey[]) => Resource['locate'],
  found: Documents,
): void {
  if (value === null || value === undefined) return;
  const locate = locator(path);
  const { apiVersion, kind, items } = isRecord(value) ? value : {};

  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) sort(item, [...path, index], locator, found);
  } else if (!isRecord(value) || typeof kind !== 'string') {
    found.unreadable.push({
      ...locate({ path: [] }),
      severity: 'error',
      message: 'this is not a resource: it has no kind',
    });
  } else if (kind.endsWith('List') && Array.isArray(items)) {
    sort(items, [...path, 'items'], locator, found);
  } else if (OURS.test(`${String(apiVersion)} ${kind}`)) {
    found.resources.push({ value, locate });
  } else if (kind === 'Secret') {
    found.secrets.push({ value, locate });
  }
}

function locate(
  root: Node | null,
  path: PropertyKey[],
  inner: Pick<Problem, 'line' | 'column'>,
  text: string,
  placeAt: (offset: number) => Place,
): Place {
  let node: unknown = root;
  let offset = root?.range?.[0] ?? 0;
  for (const key of path) {
    const pair = isMap(node)
      ? node.items.find((item) => isScalar(item.key) && String(item.key.value) === key)
      : undefined;
    node = isSeq(node) ? node.items[key as number] : pair?.value;
    const written: unknown = pair?.key ?? node;
    if (isNode(written)) offset = written.range?.[0] ?? offset;
  }
  if (inner.line === undefined || !isScalar(node) || node.type !== 'BLOCK_LITERAL') return placeAt(offset);

  // In a `|` block, the text's lines are the file's lines, less their indentation.
  const [start, end] = node.range!;
  const indent = / *(?=\S)/.exec(text.slice(start, end).replace(/.*\r?\n(\s*\n)*/, ''))?.[0].length ?? 0;
  const header = placeAt(start);
  return { ...header, line: header.line! + inner.line, column: indent + (inner.column ?? 1) };
}

const strings = z.record(z.string(), z.string('must be a string; put quotes around it')).nullish();

const secret = z.object({
  metadata: z.object({ name: z.string(), labels: strings, annotations: strings }),
  data: z
    .record(
      z.string(),
      z
        .string()
        .transform((text) => text.replace(/\s/g, ''))
        .pipe(z.base64('must be base64; plain text goes under stringData')),
    )
    .nullish(),
  stringData: strings,
});

export function checkSecret(value: unknown): { value: SecretLike } | { problems: Problem[] } {
  return check(secret, value) as { value: SecretLike } | { problems: Problem[] };
}
