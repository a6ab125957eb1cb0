import { setFlagsFromString } from 'node:v8';

/** V8's defaults suit a browser on a large machine. These flags are read as it runs, so they can be set after the start. */
export function tuneV8(): void {
  // It would keep some hundred megabytes of garbage, to save collections that cost us little.
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=100');
  // A young generation that small is collected before helper threads have woken.
  setFlagsFromString('--no-parallel-scavenge');
  // It would optimise WebAssembly that has only run at start-up, which takes time and memory that an idle pod keeps.
  setFlagsFromString('--wasm-tiering-budget=40000000');
}
