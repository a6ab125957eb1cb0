import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { before, describe, it } from 'node:test';
import { findProgram } from '../scripts/programs.ts';
import { folderWith } from './support/folder.ts';
import { needs } from './support/needs.ts';
import { serve } from './support/serve.ts';

/** Uses the lazy parts too: TypeScript, a global, validation and search. */
const SCRIPT = `const a: number = new URL("https://x.example/?a=40").search.length;
  return [await tools.calc.add({ a, b: 37 }), (await mcp.search("add numbers"))[0].name]`;

describe('the package, installed outside the checkout', () => {
  const folder = folderWith();
  const source = join(folder, 'source');
  const run = (cwd, program, ...args) => execFileSync(program, args, { cwd, encoding: 'utf8', stdio: 'pipe' });

  // A repository of its own, since packing builds, and other tests are using the build here.
  before(() => {
    const files = run('.', 'git', 'ls-files', '--cached', '--others', '--exclude-standard', '-z').split('\0');
    for (const file of files.filter((name) => name && existsSync(name))) cpSync(file, join(source, file));
    run(source, 'git', 'init');
    run(source, 'git', 'add', '.');
    run(source, 'git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '--message', 'test');
  });

  const ORIGINS = {
    'npm pack': () => {
      run(source, 'npm', 'ci', '--prefer-offline', '--ignore-scripts');
      run(source, 'npm', 'pack', '--pack-destination', folder);
      return join(
        folder,
        readdirSync(folder).find((file) => file.endsWith('.tgz')),
      );
    },
    'a git URL': () => `git+file://${source}`,
  };

  for (const [origin, prepare] of Object.entries(ORIGINS)) {
    describe(`from ${origin}`, () => {
      const project = join(folder, origin.replaceAll(' ', '-'));
      before(() => {
        mkdirSync(project);
        writeFileSync(join(project, 'package.json'), '{}');
        run(project, 'npm', 'install', '--prefer-offline', prepare());
      });

      async function runsAScript(t, node) {
        const server = await serve([], { node, cli: join(project, 'node_modules/.bin/codemode') });
        t.after(() => server.stop());
        assert.deepEqual((await server.execute(SCRIPT)).result, [42, 'add']);
      }
      it(`runs a script on Node ${process.versions.node}`, (t) => runsAScript(t, process.execPath));
      it('runs a script on Node 24', needs('node24'), (t) => runsAScript(t, findProgram('node24')));
    });
  }
});
