/** Decides when a new status is worth a write, so that one edit costs one and a hiccup costs none. */
import { isDeepStrictEqual } from 'node:util';
import { conditionOf, type Status } from './kinds.ts';

/** Reasons that often pass by themselves, and for how long each must last before it is shown. */
const PATIENCE_MS = new Map([
  ['Loading', 2000],
  ['Connecting', 2000],
  ['WriteFailed', 2000],
  ['PodUnreachable', 5000],
  ['NamespaceUnreadable', 5000],
]);

/** The text of a connection error can differ with each attempt. */
const REWORDING_MS = 15_000;

/** For how long a resource must have been in need of `next` before that is written. Undefined if it has no need. */
export function patienceFor(current: Status | undefined, next: Status): number | undefined {
  if (isDeepStrictEqual(current, next)) return undefined;
  const [was, is] = [conditionOf(current, 'Ready'), conditionOf(next, 'Ready')!];
  const reworded = was?.reason === is.reason && was.observedGeneration === is.observedGeneration;
  if (reworded && is.reason === 'UpstreamUnavailable') return REWORDING_MS;
  return PATIENCE_MS.get(is.reason) ?? 0;
}

/** Whether it is a step on the way to being ready, which every edit passes through. */
export function isTransient(reason: string): boolean {
  return reason === 'Loading' || reason === 'Connecting';
}
