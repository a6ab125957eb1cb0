import { folderWith } from './folder.ts';

/** Flags that let these callers in with an API key each, and the request options of each. */
export function withKeys(...names) {
  const keys = names.map((name) => [name, `${name}-0123456789abcdef0123456789abcdef`]);
  const as = Object.fromEntries(keys.map(([name, token]) => [name, { token }]));
  return { flags: ['--api-keys', folderWith(Object.fromEntries(keys))], as };
}
