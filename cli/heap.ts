import { setFlagsFromString } from 'node:v8';

/**
 * V8 sizes its heap by the machine's memory, and would keep some hundred megabytes of garbage to save collections that
 * cost us little. These two flags are read as the heap grows, so they can be set once the process runs.
 */
export function keepHeapSmall(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=50');
}
