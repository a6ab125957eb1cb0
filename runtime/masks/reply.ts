/** Masks the response to a call. The protocol's own keys and words are kept, so `fields: [text, name]` breaks no reply. */
import type { Token } from '../../base/json-text.ts';
import type { Masker } from './masker.ts';
import { editToken, walked, type Walk } from './walk.ts';

/** What a member of the protocol holds. A list has the layout of its items, and a member that is not named is data. */
type Layout = 'data' | 'word' | 'file' | 'kept' | { readonly [key: string]: Layout };

const NAMED: Layout & object = { name: 'data', title: 'data', description: 'data', _meta: 'data' };
const RESOURCE: Layout & object = {
  ...NAMED,
  uri: 'data',
  uriTemplate: 'data',
  text: 'data',
  blob: 'file',
  mimeType: 'word',
  size: 'word',
  annotations: { audience: 'word', priority: 'word', lastModified: 'word' },
  icons: { src: 'word', mimeType: 'word', sizes: 'word', theme: 'word' },
};
const BLOCK: Layout = { ...RESOURCE, type: 'word', data: 'file', resource: RESOURCE };

function responseLayout(nextCursor: Layout): Layout {
  const result: Layout = {
    content: BLOCK,
    structuredContent: 'data',
    contents: RESOURCE,
    resources: RESOURCE,
    resourceTemplates: RESOURCE,
    prompts: { ...RESOURCE, arguments: { ...NAMED, required: 'word' } },
    messages: { role: 'word', content: BLOCK },
    description: 'data',
    _meta: 'data',
    isError: 'word',
    resultType: 'word',
    nextCursor,
  };
  return { jsonrpc: 'word', id: 'word', result, error: { code: 'word', message: 'data', data: 'data' } };
}

/** A script never sees a listing's cursor, and the next page needs it as it is. */
const RESPONSE = { script: responseLayout('kept'), client: responseLayout('word') };

/** It throws `MaskFailed`, or a `SyntaxError` if the response is not JSON. */
export function maskResponse(json: string, masker: Masker, reader: keyof typeof RESPONSE): string {
  function visit(walk: Walk, token: Token, layout: Layout, isItem = false): void {
    const { scanner } = walk;
    if (token === '[' && !isItem && layout !== 'data') {
      for (let item; (item = scanner.next()) !== ']';) visit(walk, item, layout, true);
    } else if (token === '{' && typeof layout === 'object') {
      while (scanner.next() !== '}') {
        const key = scanner.string;
        if (Object.hasOwn(layout, key)) visit(walk, scanner.next(), layout[key]!);
        else if (!masker.key(walk)) masker.value(walk, scanner.next());
      }
    } else if ((layout === 'word' || layout === 'file') && (token === 'string' || token === 'number')) {
      editToken(walk, token === 'string' ? scanner.string : scanner.token, (text) => masker[layout](text));
    } else if (layout !== 'kept' || token !== 'string') {
      masker.value(walk, token);
    }
  }
  return walked(json, (walk, first) => visit(walk, first, RESPONSE[reader]));
}
