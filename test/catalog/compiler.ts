import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { folderWith } from '../support/folder.ts';

const TSC = fileURLToPath(new URL('../../node_modules/.bin/tsc', import.meta.url));

/** Runs the real compiler, strictly, on a declaration file and lines that use it. */
export function assertCompiles(declarations, lines = []) {
  const compilerOptions = { strict: true, noEmit: true, skipLibCheck: false, target: 'es2023', types: [] };
  const cwd = folderWith({
    'tsconfig.json': JSON.stringify({ compilerOptions }),
    'tools.d.ts': declarations,
    'script.ts': [...lines, 'export {};'].join('\n'),
  });
  const { status, stdout, stderr } = spawnSync(TSC, ['-p', '.'], { cwd, encoding: 'utf8' });
  assert.equal(status, 0, (stdout + stderr).slice(0, 4000));
}

/** A line that the compiler must refuse. */
export const refused = (line) => `// @ts-expect-error\n${line}`;
