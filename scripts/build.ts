/** Compiles the product into `dist/`, and bundles the code that runs inside the sandbox. */
import { buildSync } from 'esbuild';
import { execSync } from 'node:child_process';
import { chmodSync, readdirSync, rmSync, writeFileSync } from 'node:fs';

const GUEST = 'runtime/sandbox/guest';

/** The source of a function from the host to the entry point's exports. */
function bundle(entry: string): string {
  const { outputFiles } = buildSync({
    entryPoints: [`${GUEST}/${entry}.ts`],
    bundle: true,
    write: false,
    format: 'iife',
    globalName: 'guest',
    target: 'es2024',
    // Names stay, because scripts print them. The engine keeps each function's text, so the rest goes.
    minifyWhitespace: true,
    minifySyntax: true,
  });
  return `(function(HOST){${outputFiles[0]!.text}return guest})`;
}

rmSync('dist', { recursive: true, force: true });
execSync('tsc --noCheck', { stdio: 'inherit' });
chmodSync('dist/cli/main.js', 0o755);

const lazy = readdirSync(`${GUEST}/lazy`).filter((file) => file.endsWith('.ts'));
const entries = ['main', ...lazy.map((file) => `lazy/${file.slice(0, -3)}`)];
writeFileSync('dist/runtime/sandbox/guest.json', JSON.stringify(entries.map((entry) => [entry, bundle(entry)])));
