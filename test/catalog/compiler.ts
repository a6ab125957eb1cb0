import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const TSC = fileURLToPath(new URL('../../node_modules/.bin/tsc', import.meta.url));

/** Runs the real compiler, strictly, on a declaration file and lines that use it. */
export function assertCompiles(declarations, lines = []) {
  const directory = mkdtempSync(join(tmpdir(), 'codemode-types-'));
  const compilerOptions = { strict: true, noEmit: true, skipLibCheck: false, target: 'es2023', types: [] };
  try {
    writeFileSync(join(directory, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
    writeFileSync(join(directory, 'tools.d.ts'), declarations);
    writeFileSync(join(directory, 'script.ts'), [...lines, 'export {};'].join('\n'));
    const { status, stdout, stderr } = spawnSync(TSC, ['-p', '.'], { cwd: directory, encoding: 'utf8' });
    assert.equal(status, 0, (stdout + stderr).slice(0, 4000));
  } finally {
    rmSync(directory, { recursive: true });
  }
}

/** A line that the compiler must refuse. */
export const refused = (line) => `// @ts-expect-error\n${line}`;
