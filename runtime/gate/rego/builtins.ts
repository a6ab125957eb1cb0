import type { HOST_BUILTINS } from '../../../api/rego/capabilities.ts';
import { sprintf } from './sprintf.ts';
import type { Term } from './term.ts';

/** As in `opa eval`, an operand of the wrong type makes the result undefined. */
type Builtin = (...operands: Term[]) => string | boolean | undefined;

export const BUILTINS: Partial<Record<string, Builtin>> = {
  sprintf: (format, values) =>
    format.type === 'string' && values.type === 'array' ? sprintf(format.text, values.items) : undefined,
  'strings.any_prefix_match': anyPair((text, prefix) => text.startsWith(prefix)),
  'strings.any_suffix_match': anyPair((text, suffix) => text.endsWith(suffix)),
} satisfies Record<(typeof HOST_BUILTINS)[number], Builtin>;

function anyPair(matches: (text: string, part: string) => boolean): Builtin {
  return (search, base) => {
    const [texts, parts] = [stringsOf(search), stringsOf(base)];
    return texts && parts && texts.some((text) => parts.some((part) => matches(text, part)));
  };
}

/** From one string, or an array or set of them. */
function stringsOf(term: Term): string[] | undefined {
  const items = term.type === 'array' || term.type === 'set' ? term.items : [term];
  const strings = items.flatMap((item) => (item.type === 'string' ? item.text : []));
  return strings.length === items.length ? strings : undefined;
}
