/** htmlparser2 ends an element whose end tag is left out only if nothing is open in it. This ends it as a browser does. */
import type * as Dom from 'domhandler';
import type * as Htmlparser from 'htmlparser2';
import { load } from './library-function.ts';
import { checkDepth, type Room } from './room.ts';

/** An element, an attribute or a reference begins at one of these. */
const NODE_START = /<[^/]|=["']|&/g;
const NODE_BYTES = 160;
const ATTRIBUTE_BYTES = 16;

export const names = (list: string): Set<string> => new Set(list.split(' '));

const IN_ROW = 'td th caption colgroup';
const RULES: Array<[starts: string, ends: string, within: string]> = [
  ['td th', IN_ROW, 'table template'],
  ['tr', `${IN_ROW} tr`, 'table template'],
  ['thead tbody tfoot', `${IN_ROW} tr thead tbody tfoot`, 'table template'],
  ['li', 'li', 'ul ol menu table template'],
  ['dt dd', 'dt dd', 'dl table template'],
];

/** By start tag: the open elements that it ends, and those that it does not look past. */
const ENDINGS = new Map(
  RULES.flatMap(([starts, ends, within]) =>
    starts.split(' ').map((start) => [start, { ends: names(ends), within: names(within) }] as const),
  ),
);

export function parseHtml(text: string, room: Room): Dom.Document {
  room.takeForEach(NODE_START, text, NODE_BYTES);
  const { DomHandler, Parser } = load('htmlparser2') as typeof Htmlparser;
  const open: string[] = [];
  /** The parser takes a tag's name as a place in the text. */
  const places = new Map<string, number>();

  class BoundedHandler extends DomHandler {
    onattribute(): void {
      room.take(ATTRIBUTE_BYTES);
    }

    override onopentag(name: string, attribs: Record<string, string>): void {
      checkDepth(open.push(name));
      // A stray `</p>` or `</br>` makes an element too.
      if (name === 'p' || name === 'br') room.take(NODE_BYTES);
      super.onopentag(name, attribs);
    }

    override onclosetag(): void {
      open.pop();
      super.onclosetag();
    }
  }

  class ForgivingParser extends Parser {
    override onopentagname(start: number, end: number): void {
      const name = text.slice(start, end).toLowerCase();
      const ending = ENDINGS.get(name);
      if (ending) {
        const inScope = open.slice(open.findLastIndex((each) => ending.within.has(each)) + 1);
        for (const ended of inScope.filter((each) => ending.ends.has(each)).reverse()) {
          const place = places.get(ended)!;
          super.onclosetag(place, place + ended.length);
        }
      }
      places.set(name, start);
      super.onopentagname(start, end);
    }

    /** One `</div>` too many in a cell does not end the table. */
    override onclosetag(start: number, end: number): void {
      const depth = open.lastIndexOf(text.slice(start, end).toLowerCase());
      if (depth === -1 || !open.includes('table', depth + 1)) super.onclosetag(start, end);
    }
  }

  const handler = new BoundedHandler();
  new ForgivingParser(handler).end(text);
  return handler.root;
}
