import type * as CssSelect from 'css-select';
import type * as Dom from 'domhandler';
import type * as Htmlparser from 'htmlparser2';
import { load, textOf, type LibraryFunction, type Input } from './library-function.ts';
import { names, parseHtml } from './html-parser.ts';
import { TooLarge, type Room } from './room.ts';

const htmlparser = (): typeof Htmlparser => load('htmlparser2');
const selectAll = (selector: string, root: Dom.AnyNode): Dom.Element[] =>
  (load('css-select') as typeof CssSelect).selectAll<Dom.AnyNode, Dom.Element>(selector, root);

const CELL_BYTES = 16;
/** A search for a long text, as in `:contains`, can take more than linear time, and cannot be interrupted. */
const MAX_SELECTOR_LENGTH = 1000;
/** HTML's own limit. */
const MAX_COLSPAN = 1000;

const UNSEEN = names('script style template');
const VERBATIM = names('script style pre textarea');
const CELLS = names('td th');
const ROW_GROUPS = names('thead tbody tfoot');
const TABLE_PARTS = names('table caption thead tbody tfoot tr td th template');
const BLOCKS = names(
  'address article aside blockquote br caption dd details div dl dt figcaption figure footer form h1 h2 h3 h4 h5 h6 ' +
    'header hr li main nav ol option p pre section summary table title tr ul',
);

/** It looks through what has no place in a table, such as a `form` around some rows. */
function partsIn(nodes: Dom.ChildNode[], wanted: (name: string) => boolean): Dom.Element[] {
  return nodes.flatMap((node) => {
    if (!('attribs' in node)) return [];
    if (wanted(node.name)) return node;
    return TABLE_PARTS.has(node.name) ? [] : partsIn(node.children, wanted);
  });
}

const isRowOrCell = (name: string): boolean => name === 'tr' || CELLS.has(name);

/** A browser puts loose rows into a `tbody`, and selectors are written for that. */
function addImpliedBody(table: Dom.Element): void {
  const rows = new Set(table.children.filter((child) => partsIn([child], isRowOrCell).length > 0));
  if (rows.size === 0) return;
  const { appendChild } = htmlparser().DomUtils;
  const body = new (load('domhandler') as typeof Dom).Element('tbody', {});
  for (const child of table.children.splice(0)) {
    child.parent = child.prev = child.next = null;
    if (rows.has(child) && !body.parent) appendChild(table, body);
    appendChild(rows.has(child) ? body : table, child);
  }
}

function documentOf(input: Input, room: Room): Dom.Document {
  const document = parseHtml(textOf(input), room);
  for (const table of selectAll('table', document)) addImpliedBody(table);
  return document;
}

function innerText(node: Dom.AnyNode): string {
  if (node.nodeType === 3) return node.data.replace(/\s+/g, ' ');
  if (!('attribs' in node) || UNSEEN.has(node.name)) return '';
  const edge = BLOCKS.has(node.name) ? '\n' : CELLS.has(node.name) ? ' ' : '';
  return edge + node.children.map(innerText).join('') + edge;
}

/** What a reader sees: no scripts, one space between words, and a line for each block. */
function shownText(element: Dom.Element): string {
  if (VERBATIM.has(element.name)) return htmlparser().DomUtils.textContent(element);
  return innerText(element)
    .replace(/\s+/g, (gap) => (gap.includes('\n') ? '\n' : ' '))
    .trim();
}

/** A cell that spans several places is in each of them, so that columns line up. */
function gridOf(group: Dom.Element, room: Room): string[][] {
  const rows = partsIn(group.children, isRowOrCell);
  // A header may leave out its `tr`.
  const lines = rows.filter(({ name }) => name === 'tr');
  if (lines.length < rows.length) lines.unshift(group);
  const grid = lines.map((): string[] => []);
  for (const [top, line] of lines.entries()) {
    let left = 0;
    for (const cell of partsIn(line.children, (name) => CELLS.has(name))) {
      while (grid[top]![left] !== undefined) left++;
      const text = shownText(cell);
      const width = Math.min(Math.max(Number.parseInt(cell.attribs.colspan ?? '') || 1, 1), MAX_COLSPAN);
      const height = cell.attribs.rowspan === '0' ? Infinity : Number.parseInt(cell.attribs.rowspan ?? '') || 1;
      room.take(text.length);
      for (const row of grid.slice(top, top + Math.max(height, 1))) {
        room.take(CELL_BYTES * Math.max(width, left + width - row.length));
        for (let column = left; column < left + width; column++) row[column] = text;
      }
    }
  }
  return grid.map((row) => Array.from(row, (text: string | undefined) => text ?? ''));
}

export const HTML_FUNCTIONS = {
  selectHtml(input, selector: string, room) {
    if (selector.length > MAX_SELECTOR_LENGTH)
      throw new TooLarge(`A selector has at most ${MAX_SELECTOR_LENGTH} characters.`);
    const { getOuterHTML } = htmlparser().DomUtils;
    const document = documentOf(input, room);
    let elements: Dom.Element[];
    try {
      elements = selectAll(selector, document);
    } catch (error) {
      if (error instanceof RangeError) throw error;
      throw new SyntaxError(`The CSS selector cannot be read: ${(error as Error).message}`, { cause: error });
    }
    return elements.map((element) => {
      const [text, html] = [shownText(element), getOuterHTML(element, { encodeEntities: 'utf8' })];
      room.take(text.length + html.length);
      return { tag: element.name, text, attrs: element.attribs, html };
    });
  },

  htmlTables: (input, _, room) =>
    selectAll('table', documentOf(input, room)).map((table) =>
      partsIn(table.children, (name) => ROW_GROUPS.has(name)).flatMap((group) => gridOf(group, room)),
    ),
} satisfies Record<string, LibraryFunction>;
