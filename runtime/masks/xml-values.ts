/** The values of XML elements, in a text that need not be XML as a whole. */
import type { Place } from './field-values.ts';

const ATTRIBUTE = /(?<=\s)(?<name>[^\s=]+)\s*=\s*(?:"(?<double>[^"]*)"|'(?<single>[^']*)')/g;
/** What follows a start tag, and does not follow a placeholder such as the one in `usage: get <ssn> <id>`. */
const CONTENT = /[\p{L}\p{N}+$]|\(\d|<(?!\/)|\s{0,64}\n[ \t]{1,256}[<\d]/uy;
const INNERMOST =
  /(?:\s{0,256}<[^/!<>][^<>]*>){0,4}\s{0,256}(<!\[CDATA\[(?:(?!<!\[CDATA\[)[^])*?\]\]>|[^<]*)(?=\s{0,256}<\/|$)/dy;
const BEFORE_NAME = /(?<=(<(\/?)(?:[\w.-]{1,64}[:.])?))/y;
const AFTER_NAME = /(\s(?:[^<>"']|"[^<"]*"|'[^<']*')*?)?(\/?)>/y;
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

/** Of each element with one of these names, its attributes and all that is in it. One that is cut off takes the rest of the text. */
export function elementValues(text: string, names: Place[]): Place[] {
  const places: Place[] = [];
  const open: number[] = [];
  let lastStart: number | undefined;
  const take = (start: number, end: number): void => {
    while (places.length > 0 && places.at(-1)!.start >= start) places.pop();
    places.push({ start, end });
    lastStart = start;
  };

  for (const name of names) {
    BEFORE_NAME.lastIndex = name.start;
    AFTER_NAME.lastIndex = name.end;
    const before = BEFORE_NAME.exec(text);
    const after = before && AFTER_NAME.exec(text);
    if (!after) continue;
    const [{ 1: opener, 2: isEnd }, { 1: attributes, 2: isEmpty }] = [before, after];
    const index = name.start - opener!.length;
    if (isEnd) {
      // With none open, the end tag before this one was only text, as in a CDATA section.
      const start = open.pop() ?? lastStart;
      if (start !== undefined) take(start, index);
      continue;
    }
    if (attributes) for (const place of attributeValues(attributes, name.end)) places.push(place);
    if (!isEmpty) open.push(AFTER_NAME.lastIndex);
  }
  const cutOff = open.find((start) => {
    CONTENT.lastIndex = start;
    return CONTENT.test(text);
  });
  if (cutOff !== undefined) take(cutOff, text.length);
  return places;
}

function* attributeValues(attributes: string, offset: number): Iterable<Place> {
  for (const { 0: attribute, groups, index } of attributes.matchAll(ATTRIBUTE)) {
    const { name, double, single } = groups!;
    const end = offset + index + attribute.length - 1;
    if (!/^(?:xmlns\b|xsi:)/.test(name!)) yield { start: end - (double ?? single!).length, end };
  }
}
