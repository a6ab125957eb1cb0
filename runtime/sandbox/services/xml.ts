import type * as Saxes from 'saxes';
import { load, textOf, type LibraryFunction } from './library-function.ts';
import { checkDepth, type Room } from './room.ts';

interface Element {
  /** Attributes as `@name`, and children by name. */
  members: Map<string, unknown>;
  text: string;
  hasChildren: boolean;
}

/** An element, an attribute or a reference begins at one of these. */
const NODE_START = /<[^/]|=\s*["']|&/g;
const NODE_BYTES = 48;
const ENTITY_DECLARATION = /<!ENTITY\s+([^\s%"'<]+)\s+(?:"([^"]*)"|'([^']*)')?/g;
const REFERENCE = /&(?:#x([\da-f]+)|#(\d+)|([^\s&;]+));/gi;

/** Adds the entities that the document declares. Each use is charged, and none is ever fetched. */
function declareEntities(entities: Record<string, string>, doctype: string, room: Room): void {
  let depth = 0;
  function expand(name: string, value: string | undefined): string {
    if (value === undefined) throw new SyntaxError(`The XML entity &${name}; is external, and is not loaded here.`);
    if (value.includes('<')) throw new SyntaxError(`The XML entity &${name}; holds markup, which is not read here.`);
    room.take(NODE_BYTES + value.length);
    checkDepth(++depth);
    const text = value.replace(REFERENCE, (reference, hex?: string, decimal?: string, inner?: string) =>
      inner ? (entities[inner] ?? reference) : String.fromCodePoint(Number(hex ? `0x${hex}` : decimal)),
    );
    depth--;
    return text;
  }
  for (const [, name, double, single] of doctype.matchAll(ENTITY_DECLARATION)) {
    if (!(name! in entities)) Object.defineProperty(entities, name!, { get: () => expand(name!, double ?? single) });
  }
}

function valueOf({ members, text, hasChildren }: Element): unknown {
  if (members.size === 0) return text;
  const own = hasChildren ? text.trim() : text;
  return Object.fromEntries(own ? members.set('#text', own) : members);
}

function addChild(parent: Element, name: string, value: unknown, alwaysArray: boolean): void {
  const earlier = parent.members.get(name);
  parent.hasChildren = true;
  if (Array.isArray(earlier)) earlier.push(value);
  else if (earlier !== undefined) parent.members.set(name, [earlier, value]);
  else parent.members.set(name, alwaysArray ? [value] : value);
}

export const XML_FUNCTIONS = {
  parseXml(input, options: { arrays?: string[] }, room) {
    const text = textOf(input);
    // The parser refuses blank lines before the XML declaration.
    const start = Math.max(0, text.search(/\S/));
    room.takeForEach(NODE_START, text, NODE_BYTES);
    const arrays = new Set([options.arrays].flat());
    const open: Element[] = [{ members: new Map(), text: '', hasChildren: false }];
    const addText = (piece: string): void => void (open.at(-1)!.text += piece);

    const parser = new (load('saxes') as typeof Saxes).SaxesParser();
    parser.on('doctype', (doctype) => declareEntities(parser.ENTITIES, doctype, room));
    parser.on('opentag', ({ attributes }) => {
      checkDepth(open.length);
      const members = new Map(Object.entries(attributes).map(([name, value]) => [`@${name}`, value]));
      open.push({ members, text: '', hasChildren: false });
    });
    parser.on('text', addText);
    parser.on('cdata', addText);
    parser.on('closetag', ({ name }) => {
      const value = valueOf(open.pop()!);
      addChild(open.at(-1)!, name, value, arrays.has(name));
    });
    parser.on('error', ({ message }) => {
      const line = parser.line + text.slice(0, start).split('\n').length - 1;
      const problem = message.replace(/^\d+:\d+: |\.$/g, '');
      throw new SyntaxError(`XML line ${line}: ${problem}. HTML.select reads markup that is not well formed.`);
    });
    parser.write(text.slice(start)).close();
    return valueOf(open[0]!);
  },
} satisfies Record<string, LibraryFunction>;
