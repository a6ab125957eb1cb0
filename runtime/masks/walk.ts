import { JsonScanner, type Token } from '../../base/json-text.ts';
import { Edits } from './edits.ts';

/** A JSON text on its way through. */
export interface Walk {
  scanner: JsonScanner;
  edits: Edits;
  /** If the JSON breaks off, it was read rightly up to here. A number may yet turn out to be the start of a card. */
  sureUpTo: number;
  /** A field's name has been read as a value, so there may be a table. */
  hasName: boolean;
}

/** The JSON text with the edits that `visit` makes as it reads the whole of it. */
export function walked(json: string, visit: (walk: Walk, first: Token) => void): string {
  const walk: Walk = { scanner: new JsonScanner(json), edits: new Edits(), sureUpTo: 0, hasName: false };
  visit(walk, walk.scanner.next());
  walk.scanner.next();
  return walk.edits.appliedTo(json);
}

/** Puts a string in the place of the last token, if `mask` changes the token's text. */
export function editToken({ scanner, edits }: Walk, text: string, mask: (text: string) => string): void {
  const masked = mask(text);
  if (masked !== text) edits.addString(scanner.start, scanner.end, masked);
}

/** The depth at which the value ends that this token, the last, starts. */
export function depthAround({ depth }: JsonScanner, token: Token): number {
  return token === '{' || token === '[' ? depth - 1 : depth;
}
