/** The values of XML elements, in a text that need not be XML as a whole. */
import type { Place } from './field-values.ts';

const ATTRIBUTE = /(?<=\s)(?<name>[^\s=]+)\s*=\s*(?:"(?<double>[^"]*)"|'(?<single>[^']*)')/g;
/** What follows a start tag, and does not follow a placeholder such as the one in `usage: get <ssn> <id>`. */
const CONTENT = /[\p{L}\p{N}+$]|\(\d|<(?!\/)|\s{0,64}\n[ \t]{1,256}[<\d]/uy;
const INNERMOST =
  /(?:\s{0,256}<[^/!<>][^<>]*>){0,4}\s{0,256}(<!\[CDATA\[(?:(?!<!\[CDATA\[)[^])*?\]\]>|[^<]*)(?=\s{0,256}<\/|$)/dy;
const ENDS_CELL = /<\/?(?:d[dlt]|t[dhr])[\s>]|<\/table>/gi;

/** The text of the element that has just opened, or of the first one in it. Undefined if no end tag follows that. */
export function contentValue(text: string, start: number): Place | undefined {
  INNERMOST.lastIndex = start;
  const place = INNERMOST.exec(text)?.indices![1];
  return place && { start: place[0], end: place[1] };
}

/** All of a table's cell, or of a definition. */
export function cellValue(text: string, start: number): Place {
  ENDS_CELL.lastIndex = start;
  return { start, end: ENDS_CELL.exec(text)?.index ?? text.length };
}

/** Matches the start, end and empty tags of the elements whose name matches `name`. */
export function tagsNamed(name: string): RegExp {
  const attributes = String.raw`\s(?:[^<>"']|"[^<"]*"|'[^<']*')*?`;
  return new RegExp(String.raw`<(/?)(?:[\w.-]{1,64}[:.])?${name}(${attributes})?(/?)>`, 'giu');
}

/** Each element's attributes and all that is in it. One that is cut off takes the rest of the text. */
export function elementValues(text: string, tags: RegExp): Place[] {
  const places: Place[] = [];
  const open: number[] = [];
  let lastStart: number | undefined;
  const take = (start: number, end: number): void => {
    while (places.length > 0 && places.at(-1)!.start >= start) places.pop();
    places.push({ start, end });
    lastStart = start;
  };

  for (const { 0: tag, 1: isEnd, 2: attributes, 3: isEmpty, index } of text.matchAll(tags)) {
    if (isEnd) {
      // With none open, the end tag before this one was only text, as in a CDATA section.
      const start = open.pop() ?? lastStart;
      if (start !== undefined) take(start, index);
      continue;
    }
    if (attributes) for (const place of attributeValues(tag, index)) places.push(place);
    if (!isEmpty) open.push(index + tag.length);
  }
  const cutOff = open.find((start) => {
    CONTENT.lastIndex = start;
    return CONTENT.test(text);
  });
  if (cutOff !== undefined) take(cutOff, text.length);
  return places;
}

function* attributeValues(tag: string, offset: number): Iterable<Place> {
  for (const { 0: attribute, groups, index } of tag.matchAll(ATTRIBUTE)) {
    const { name, double, single } = groups!;
    const end = offset + index + attribute.length - 1;
    if (!/^(?:xmlns\b|xsi:)/.test(name!)) yield { start: end - (double ?? single!).length, end };
  }
}
