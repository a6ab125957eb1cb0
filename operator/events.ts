import { conditionOf, type Resource, type Status } from './kinds.ts';
import { isTransient } from './pacing.ts';
import { MANAGER } from './writer.ts';

/** Reasons that call for nothing from anyone. */
const NORMAL = new Set(['Connected', 'Loaded', 'NoUserYet', 'Suspended', 'NoPoolPods']);

/** The Events that tell what is news in a resource's next status. */
export function eventsFor(resource: Resource, next: Status, now: string): object[] {
  const was = conditionOf(resource.status, 'Ready');
  const { reason, message, observedGeneration } = conditionOf(next, 'Ready')!;
  const isKnown = was?.reason === reason && was.observedGeneration === observedGeneration;
  const events = isTransient(reason) || isKnown ? [] : [eventOf(resource, reason, message, now)];
  const change = next.lastToolChange?.message;
  if (change && change !== resource.status?.lastToolChange?.message) {
    events.push(eventOf(resource, 'ToolsChanged', change, now));
  }
  return events;
}

function eventOf({ apiVersion, kind, metadata }: Resource, reason: string, message: string, now: string): object {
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
