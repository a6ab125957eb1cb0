import { conditionOf, type Resource, type Status } from './kinds.ts';
import { isPassing } from './pacing.ts';
import { MANAGER } from './writer.ts';

/** Reasons that call for nothing from anyone. */
const NORMAL = new Set(['Connected', 'Loaded', 'Suspended', 'NoPoolPods']);

/** The Event that tells of a resource's new status, if that is news. */
export function eventFor(
  { apiVersion, kind, metadata, status }: Resource,
  next: Status,
  now: string,
): object | undefined {
  const was = conditionOf(status, 'Ready');
  const { reason, message, observedGeneration } = conditionOf(next, 'Ready')!;
  if (isPassing(reason) || (was?.reason === reason && was.observedGeneration === observedGeneration)) return undefined;
  const { namespace, name, uid } = metadata;
  return {
    metadata: { generateName: 'codemode-' },
    involvedObject: { apiVersion, kind, namespace, name, uid },
    type: NORMAL.has(reason) ? 'Normal' : 'Warning',
    reason,
    message,
    source: { component: MANAGER },
    reportingComponent: MANAGER,
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
}
