import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Flags that let these callers in with an API key each, and the request options of each. */
export function withKeys(...names) {
  const folder = join(mkdtempSync(join(tmpdir(), 'codemode-')), 'keys');
  mkdirSync(folder);
  const as = Object.fromEntries(names.map((name) => [name, { token: `${name}-0123456789abcdef0123456789abcdef` }]));
  for (const name of names) writeFileSync(join(folder, name), as[name].token);
  return { flags: ['--api-keys', folder], as };
}
