/** The fields that a mask names. Case does not count, nor do `_`, `-` and spaces: `dateOfBirth` is `date_of_birth`. */
import { lineValue, memberValue, parameterValue, unquoted, yamlValue, type Place } from './field-values.ts';
import type { Finding } from './marks.ts';
import { elementValues, tagsNamed } from './xml-values.ts';

const NOTHING = /^(?:null|None)?$/;
const COLOUR = String.raw`\x1b\[[\d;]{0,32}m`;
/** What Markdown, HTML or a terminal puts around a word to make it stand out. */
const EMPHASIS = String.raw`(?:[*_\x60]|</?(?:b|strong|em|i|code|span|label)>|${COLOUR}){0,4}`;

interface Form<Key> {
  key: Key;
  /** Undefined if the key is not of this form after all. `indent` is that of a key which starts its line. */
  value: (text: string, start: number, indent: number) => Place | undefined;
}

/** The ways to write a key in text that is not JSON or XML. Each is tried where a name stands, and ends where the value starts. */
function keyForms(name: string): Array<Form<string>> {
  const indent = String.raw`^(?<indent>[ \t*-]{0,64})`;
  const word = String.raw`(?:(?<![\p{L}\p{N}][-_]?)|(?<=${COLOUR}))${name}`;
  const colours = `(?:${COLOUR}){0,4}`;
  const gap = String.raw`${EMPHASIS}[ \t]{1,64}`;
  return [
    // - "ssn": 1
    { key: String.raw`(?<=${indent}["'])${name}["']:[ \t]{0,64}`, value: yamlValue },
    // 'ssn': 1
    { key: String.raw`(?<=(["']))${name}\1${colours}\s{0,64}(?::|=>?)\s{0,64}${colours}`, value: memberValue },
    // - ssn: 1
    {
      key: String.raw`(?<=${indent}${EMPHASIS})${name}${EMPHASIS}[ \t]{0,64}[:=](?:${gap}|${EMPHASIS}$)?`,
      value: lineValue,
    },
    // Name: Ann, SSN: 1
    { key: String.raw`${word}(?:${EMPHASIS}:${gap}${colours}|(?::| =>? )(?=["']))`, value: memberValue },
    // ?name=ann&ssn=1
    { key: `${word}${colours}=(?![=>])${colours}`, value: parameterValue },
  ];
}

export class Fields {
  readonly #name: RegExp;
  readonly #nameInText: RegExp;
  readonly #tags: RegExp;
  readonly #forms: Array<Form<RegExp>>;

  constructor(names: string[]) {
    const name = `(?:${names.map(anySpelling).join('|')})`;
    this.#name = new RegExp(`^[-_ ]?${name}$`, 'iu');
    this.#nameInText = new RegExp(String.raw`${name}(?=["']|${EMPHASIS}\s{0,64}[:=])`, 'giu');
    this.#tags = tagsNamed(name);
    this.#forms = keyForms(name).map(({ key, value }) => ({ key: new RegExp(key, 'imuy'), value }));
  }

  has(key: string): boolean {
    return this.#name.test(key);
  }

  /** For text that is not JSON. */
  find(text: string, found: Finding[]): void {
    const add = ({ start, end }: Place): void => {
      const value = text.slice(start, end).trimEnd();
      if (!NOTHING.test(value)) found.push({ start, end: start + value.length, kind: 'field', value });
    };
    const names = this.#nameInText;
    names.lastIndex = 0;
    for (let name; (name = names.exec(text));) {
      const place = this.#valueAfter(text, name.index);
      names.lastIndex = place?.end ?? name.index + (text.codePointAt(name.index)! > 0xffff ? 2 : 1);
      if (place) add(unquoted(text, place));
    }
    if (text.includes('<')) elementValues(text, this.#tags).forEach(add);
  }

  /** Undefined unless the name at this index is a key. */
  #valueAfter(text: string, index: number): Place | undefined {
    for (const { key, value } of this.#forms) {
      key.lastIndex = index;
      const match = key.exec(text);
      const place = match && value(text, key.lastIndex, match.groups?.indent?.length ?? 0);
      if (place) return place;
    }
    return undefined;
  }
}

function anySpelling(name: string): string {
  const characters = name.match(/[^-_ ]/gu) ?? name.split('');
  return characters.map((character) => `\\u{${character.codePointAt(0)!.toString(16)}}`).join('[-_ ]?');
}
