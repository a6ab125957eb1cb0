import { execFile } from 'node:child_process';
import { CLI } from '../support/serve.ts';

/** Runs `codemode check` in a folder. */
export function check(cwd, ...flags) {
  return new Promise<{ code: unknown; lines: string[] }>((resolve) => {
    execFile(process.execPath, [CLI, 'check', ...flags], { cwd }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, lines: (stdout + stderr).trimEnd().split('\n') }),
    );
  });
}
