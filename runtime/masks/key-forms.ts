/** The ways to write a key in text that is not JSON. */
import {
  argumentValue,
  doublyQuotedValue,
  lineValue,
  memberValue,
  parameterValue,
  queryValue,
  yamlValue,
  type Place,
} from './field-values.ts';
import { cellValue, contentValue } from './xml-values.ts';

const COLOUR = String.raw`\x1b\[[\d;]{0,32}m`;
/** What Markdown, HTML or a terminal puts around a word to make it stand out. */
export const STANDS_OUT = String.raw`[*_\x60]|</?(?:b|strong|em|i|code|span|label)>|${COLOUR}`;
export const EMPHASIS = `(?:${STANDS_OUT}){0,4}`;
/** The table or object that a name belongs to, as in `user.ssn`. */
export const QUALIFIER = String.raw`(?:[\w.]{1,128}\.)?`;
/** A few attributes of a tag, or members of a printed object. */
const OTHERS = String.raw`(?:[,\s]{1,64}["']?[\w:-]{1,64}["']?(?:(?:=|: )(?:"[^"<>]{0,128}"|'[^'<>]{0,128}'|\w{1,64}))?){0,8}?`;
/** As in `input("Password: ")`. */
const CLOSING_QUOTE = String.raw`[ \t]{0,64}["'][)\],;]{1,4}$`;

export interface Form<Key> {
  key: Key;
  /** Undefined if the key is not of this form after all. `indent` is that of a key which starts its line. */
  value: (text: string, start: number, indent: number) => Place | undefined;
}

/** Each is tried where a name stands, and ends where the value starts. */
export function keyForms(name: string): Array<Form<string>> {
  const indent = String.raw`^(?<indent>[ \t*-]{0,64})`;
  const word = String.raw`(?:(?<![\p{L}\p{N}][-_]?)|(?<=${COLOUR}))${name}`;
  const colours = `(?:${COLOUR}){0,4}`;
  const asValue = String.raw`(?<=(?:name|key|field|label|type|id)["']?[:=] ?["']?${QUALIFIER})${name}["']?`;
  const gap = String.raw`${EMPHASIS}[ \t]{1,64}`;
  return [
    // - "ssn": 1
    { key: String.raw`(?<=${indent}["']${QUALIFIER})${name}["']:[ \t]{0,64}`, value: yamlValue },
    // "{""ssn"": 1}"
    { key: `(?<=""${QUALIFIER})${name}"" ?: ?`, value: doublyQuotedValue },
    // 'ssn': 1
    {
      key: String.raw`(?<=(["'])${QUALIFIER})${name}\1${colours}\s{0,64}(?::|=>?)\s{0,64}${colours}`,
      value: memberValue,
    },
    // - ssn: 1
    {
      key: String.raw`(?<=${indent}${EMPHASIS}${QUALIFIER})${name}${EMPHASIS}[ \t]{0,64}[:=](?:${gap}|${EMPHASIS}$)?`,
      value: lineValue,
    },
    // Name: Ann, SSN: 1
    {
      key: String.raw`${word}(?:${EMPHASIS}:${gap}${colours}|(?::|=>| =>? )(?=["']))(?!${CLOSING_QUOTE})`,
      value: memberValue,
    },
    // User(name=Ann, ssn=1 2)
    { key: `(?<=[({]|, )${name}=(?![=>])`, value: argumentValue },
    // {Name:Ann SSN:1}
    { key: String.raw`(?<=[\s{(,])${name}:(?=[\p{L}\p{N}+($])`, value: parameterValue },
    // ?name=ann&ssn=1
    { key: `(?<=[?&])${name}=`, value: queryValue },
    // name=ann ssn=1
    { key: `${word}${colours}=(?![=>])${colours}`, value: parameterValue },
    // - name: ssn, and below it value: 1
    {
      key: String.raw`${asValue}(?: +#.{0,256})?\r?\n(?<indent>[ \t]{0,64})(?:\w{1,64}:.{0,256}\r?\n\k<indent>){0,4}?\w{0,32}value:[ \t]{0,64}`,
      value: lineValue,
    },
    // name="ssn" type="text" value="1"
    { key: String.raw`${asValue}${OTHERS}[,\s]{1,64}["']?\w{0,32}value["']? ?[:=] ?`, value: memberValue },
    // <field name="ssn">1</field>
    { key: String.raw`(?<=\s(?:name|key)=["']${QUALIFIER})${name}["']${OTHERS} ?>`, value: contentValue },
    // <dt>SSN</dt><dd>1</dd>
    {
      key: String.raw`(?<=>)${name}:?${EMPHASIS}</(?:dt|th)>\s{0,256}<[dt]d(?:\s[^<>]{0,256})?>\s{0,256}`,
      value: cellValue,
    },
    // <key>ssn</key><value>1</value>
    {
      key: String.raw`(?<=>${QUALIFIER})${name}</[\w:]{0,64}(?:name|key)>(?=\s{0,256}<[\w:]{0,64}(?:value|string|integer|real|date))`,
      value: contentValue,
    },
  ];
}
