/** CSV, YAML, XML and HTML. The host does the work. */
import { checkedData, callLibrary, wrongInput } from '../library-call.ts';

/** They ask for what is done anyway, in the words of the well-known CSV packages. */
const IMPLIED_CSV_OPTIONS = ['skipEmptyLines', 'skip_empty_lines', 'bom'];

/** An option that was ignored would give a wrong result, as `dynamicTyping` would. */
function optionsOf(user: string, given: unknown, known: string[], implied: string[] = []): Record<string, unknown> {
  // A number is `list.map(parse)`'s index.
  if (given == null || typeof given === 'number') return {};
  const unknown =
    typeof given === 'object' ? Object.keys(given).find((key) => ![...known, ...implied].includes(key)) : given;
  if (unknown === undefined) return given as Record<string, unknown>;
  const advice = user.endsWith('parse') ? ' Values are text, so convert them with Number().' : '';
  throw new TypeError(`${user} has no option ${JSON.stringify(unknown)}, only {${known.join(', ')}}.${advice}`);
}

function csvOptions(user: string, given: unknown): object {
  const options = optionsOf(user, given, ['delimiter', 'header', 'columns', 'quote'], IMPLIED_CSV_OPTIONS);
  const { columns, header } = options;
  return Array.isArray(columns) ? options : { ...options, columns: undefined, header: header ?? columns };
}

function jsonOf(user: string, value: unknown): string {
  const json = JSON.stringify(value) as string | undefined;
  if (json === undefined) throw wrongInput(user, 'data', value);
  return json;
}

export const CSV = {
  parse: (text: unknown, options?: unknown) =>
    callLibrary('parseCsv', checkedData('CSV.parse', text), csvOptions('CSV.parse', options)),
  stringify: (rows: unknown, options?: unknown) =>
    callLibrary('printCsv', jsonOf('CSV.stringify', rows), csvOptions('CSV.stringify', options)),
};

const parse = (text: unknown): unknown => callLibrary('parseYaml', checkedData('YAML.parse', text));
const parseAll = (text: unknown): unknown => callLibrary('parseAllYaml', checkedData('YAML.parseAll', text));
const stringify = (value: unknown): unknown => callLibrary('printYaml', jsonOf('YAML.stringify', value));

/** The last three are the names that js-yaml has for them. */
export const YAML = { parse, parseAll, stringify, load: parse, loadAll: parseAll, dump: stringify };

export const XML = {
  parse: (text: unknown, options?: unknown) =>
    callLibrary('parseXml', checkedData('XML.parse', text), optionsOf('XML.parse', options, ['arrays'])),
};

export const HTML = {
  select(html: unknown, selector: unknown): unknown {
    if (typeof selector !== 'string') throw new TypeError('Give a CSS selector too: HTML.select(html, "a[href]").');
    return callLibrary('selectHtml', checkedData('HTML.select', html), selector);
  },
  tables: (html: unknown) => callLibrary('htmlTables', checkedData('HTML.tables', html)),
};
