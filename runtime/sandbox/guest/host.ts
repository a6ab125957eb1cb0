import type { Host } from '../bridge.ts';

/** The engine passes this to each bundle. No script can reach it. */
declare const HOST: Host & {
  /** Evaluates the bundle of `lazy/NAME.ts`, and gives its exports. */
  load(name: string): unknown;
};

export const host = HOST;

export const { parse: nativeParse, stringify: nativeStringify } = JSON;

/** Runs a service on the host. Its arguments and its value cross as JSON. */
export function ask<T>(service: string, ...args: unknown[]): T {
  const answer = nativeParse(host.ask(service, nativeStringify(args))) as [T] | { name: string; message: string };
  if (Array.isArray(answer)) return answer[0];
  const kind = answer.name === 'RangeError' ? RangeError : answer.name === 'TypeError' ? TypeError : Error;
  throw new kind(answer.message);
}
