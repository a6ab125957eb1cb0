import { define } from './define.ts';
import { host, nativeStringify } from './host.ts';
import { toJson } from './json.ts';

function logger(level: string): (...values: unknown[]) => void {
  return (...values) => {
    const text = values.map((value) => (typeof value === 'object' ? toJson(value) : String(value))).join(' ');
    host.log(level, nativeStringify(text));
  };
}

export function installGlobals(): void {
  const console = Object.fromEntries(['log', 'info', 'warn', 'error', 'debug'].map((level) => [level, logger(level)]));
  define(globalThis, { console });
}
