import { readFileSync } from 'node:fs';

/** The build writes each guest entry point here, as the source of a function from the host to its exports. */
let bundles: Map<string, string> | undefined;

export function guestBundle(name: string): string {
  bundles ??= new Map(JSON.parse(readFileSync(new URL(import.meta.resolve('#guest')), 'utf8')) as []);
  const source = bundles.get(name);
  if (source === undefined) throw new Error(`There is no guest bundle ${name}`);
  return source;
}
