import { dirname, delimiter } from 'node:path';
import { findProgram, howToGet, type ProgramName } from '../../scripts/programs.ts';

/**
 * Options for a test or suite that needs outside programs: it is skipped where one is missing, and fails in CI.
 * What is found goes to the end of PATH, where the product looks for it.
 */
export function needs(...names: ProgramName[]) {
  for (const name of names) {
    const path = findProgram(name);
    if (path) {
      process.env.PATH += delimiter + dirname(path);
      continue;
    }
    const reason = `needs ${name}: ${howToGet(name)}`;
    if (process.env.CI) throw new Error(reason);
    return { skip: reason };
  }
  return {};
}
