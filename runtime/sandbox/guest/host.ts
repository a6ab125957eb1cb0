import type { Host } from './bridge.ts';

/** The engine passes this to each bundle. No script can reach it. */
declare const HOST: Host & {
  /** Evaluates the bundle of `lazy/NAME.ts`, and gives its exports. */
  load(name: string): unknown;
  /** Runs a function of the standard library. It throws a `LibraryFailure`, as JSON. */
  library(name: string, input: string | Uint8Array, optionsJson: string): unknown;
  /** The real time. `Date` gives a resumed script the times that it read before. */
  time(): number;
  /** The exports of the bundles that have been loaded. */
  loaded?: Record<string, unknown>;
  /** The prelude leaves the engine's own JSON here, for the bundles that load after it is replaced. */
  json?: Pick<JSON, 'parse' | 'stringify'>;
};

export const host = HOST;

host.json ??= { parse: JSON.parse, stringify: JSON.stringify };
export const { parse: nativeParse, stringify: nativeStringify } = host.json;

/** Runs a service on the host. Its arguments and its value cross as JSON. */
export function ask<T>(service: string, ...args: unknown[]): T {
  const answer = nativeParse(host.ask(service, nativeStringify(args))) as [T] | { name: string; message: string };
  if (Array.isArray(answer)) return answer[0];
  const kind = answer.name === 'RangeError' ? RangeError : answer.name === 'TypeError' ? TypeError : Error;
  const error = new kind(answer.message);
  throw kind === Error ? Object.defineProperty(error, 'name', { value: answer.name }) : error;
}
