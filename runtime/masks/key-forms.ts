/** The ways to write a key in text that is not JSON. */
import {
  argumentValue,
  doublyQuotedValue,
  endOf,
  lineValue,
  memberValue,
  parameterValue,
  queryValue,
  yamlValue,
  type Place,
} from './field-values.ts';
import { QUALIFIER } from './names.ts';
import { cellValue, contentValue } from './xml-values.ts';

const COLOUR = String.raw`\x1b\[[\d;]{0,32}m`;
const COLOURS = `(?:${COLOUR}){0,4}`;
/** What Markdown, HTML or a terminal puts around a word to make it stand out. */
export const STANDS_OUT = String.raw`[*_\x60]|</?(?:b|strong|em|i|code|span|label)>|${COLOUR}`;
export const EMPHASIS = `(?:${STANDS_OUT}){0,4}`;
const GAP = String.raw`${EMPHASIS}[ \t]{1,64}`;
const INDENT = String.raw`^(?<indent>[ \t*-]{0,64})`;
const STARTS_WORD = String.raw`(?<![\p{L}\p{N}][-_]?)|${COLOUR}`;
const IS_VALUE = String.raw`(?:name|key|field|label|type|id)["']?[:=] ?["']?${QUALIFIER}`;
/** A few attributes of a tag, or members of a printed object. */
const OTHERS = String.raw`(?:[,\s]{1,64}["']?[\w:-]{1,64}["']?(?:(?:=|: )(?:"[^"<>]{0,128}"|'[^'<>]{0,128}'|\w{1,64}))?){0,8}?`;
/** As in `input("Password: ")`. */
const CLOSING_QUOTE = String.raw`[ \t]{0,64}["'][)\],;]{1,4}$`;
/** What follows a name in any of the forms, and rarely in prose. */
const MAY_BE_KEY = new RegExp(String.raw`["'<,\r\n]|${EMPHASIS}\s{0,64}[:=]| #| \w{1,64}=`, 'iy');

/** Undefined if the key is not of this form after all. `indent` is that of a key which starts its line. */
type Value = (text: string, start: number, indent: number) => Place | undefined;

/** `before` ends where the name starts, and `after` reaches from its end to the value. */
function form(before: string, after: string, value: Value): { before: RegExp; after: RegExp; value: Value } {
  return { before: new RegExp(`(?<=${before})`, 'imuy'), after: new RegExp(after, 'imy'), value };
}

const FORMS = [
  // - "ssn": 1
  form(`${INDENT}["']${QUALIFIER}`, String.raw`["']:[ \t]{0,64}`, yamlValue),
  // "{""ssn"": 1}"
  form(`""${QUALIFIER}`, '"" ?: ?', doublyQuotedValue),
  // 'ssn': 1
  ...['"', "'"].map((quote) =>
    form(quote + QUALIFIER, String.raw`${quote}${COLOURS}\s{0,64}(?::|=>?)\s{0,64}${COLOURS}`, memberValue),
  ),
  // - ssn: 1
  form(INDENT + EMPHASIS + QUALIFIER, String.raw`${EMPHASIS}[ \t]{0,64}[:=](?:${GAP}|${EMPHASIS}$)?`, lineValue),
  // Name: Ann, SSN: 1
  form(STARTS_WORD, `(?:${EMPHASIS}:${GAP}${COLOURS}|(?::|=>| =>? )(?=["']))(?!${CLOSING_QUOTE})`, memberValue),
  // User(name=Ann, ssn=1 2)
  form('[({]|, ', '=(?![=>])', argumentValue),
  // {Name:Ann SSN:1}
  form(String.raw`[\s{(,]`, String.raw`:(?=[\w+($\xc0-\uffff])`, parameterValue),
  // ?name=ann&ssn=1
  form('[?&]', '=', queryValue),
  // name=ann ssn=1
  form(STARTS_WORD, `${COLOURS}=(?![=>])${COLOURS}`, parameterValue),
  // - name: ssn, and below it value: 1
  form(
    IS_VALUE,
    String.raw`["']?(?: +#.{0,256})?\r?\n(?<indent>[ \t]{0,64})(?:\w{1,64}:.{0,256}\r?\n\k<indent>){0,4}?\w{0,32}value:[ \t]{0,64}`,
    lineValue,
  ),
  // name="ssn" type="text" value="1"
  form(IS_VALUE, String.raw`["']?${OTHERS}[,\s]{1,64}["']?\w{0,32}value["']? ?[:=] ?`, memberValue),
  // <field name="ssn">1</field>
  form(String.raw`\s(?:name|key)=["']${QUALIFIER}`, `["']${OTHERS} ?>`, contentValue),
  // <dt>SSN</dt><dd>1</dd>
  form('>', String.raw`:?${EMPHASIS}</(?:dt|th)>\s{0,256}<[dt]d(?:\s[^<>]{0,256})?>\s{0,256}`, cellValue),
  // <key>ssn</key><value>1</value>
  form(
    `>${QUALIFIER}`,
    String.raw`</[\w:]{0,64}(?:name|key)>(?=\s{0,256}<[\w:]{0,64}(?:value|string|integer|real|date))`,
    contentValue,
  ),
];

/** Undefined unless the name at this place is a key. */
export function valueAfter(text: string, { start, end }: Place): Place | undefined {
  if (endOf(MAY_BE_KEY, text, end) === end) return undefined;
  for (const { before, after, value } of FORMS) {
    before.lastIndex = start;
    const opening = before.exec(text);
    after.lastIndex = end;
    const rest = opening && after.exec(text);
    const place = rest && value(text, after.lastIndex, (opening.groups ?? rest.groups)?.indent?.length ?? 0);
    if (place) return place;
  }
  return undefined;
}
