import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';

/** The shell blocks under a heading of the manual, as one script. */
export function commandsUnder(heading, page = 'getting-started') {
  const sections = readFileSync(`docs/${page}.md`, 'utf8').split(/^## /m);
  const section = sections.find((text) => text.startsWith(`${heading}\n`)) ?? '';
  const blocks = [...section.matchAll(/^```sh\n([^]*?)^```/gm)].map(([, commands]) => commands);
  assert.notEqual(blocks.length, 0, `docs/${page}.md has no commands under "${heading}"`);
  return blocks.join('');
}
