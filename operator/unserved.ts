import { Readable } from 'node:stream';
import { hasStatus } from '../kube/client.ts';
import { conditionsOf, statusTime, type Finding } from './conditions.ts';
import { conditionOf, RESOURCE_KINDS, type Resource } from './kinds.ts';
import type { Writer } from './writer.ts';

const CONCURRENCY = 16;

const NOT_SERVED: Finding = {
  status: 'Unknown',
  reason: 'NotServed',
  message: 'No operator serves this namespace any longer, so a change to it has no effect. Install the chart here.',
};

/** The last status of resources that the operator gives up, so that none goes on saying that it is ready. */
export async function markUnserved(resources: Resource[], writer: Writer): Promise<void> {
  const now = statusTime();
  const mark = async ({ kind, metadata: { namespace, name, uid }, status: previous }: Resource): Promise<void> => {
    const accepted = conditionOf(previous, 'Accepted');
    if (accepted?.status !== 'True') return;
    const { toolsDigest, lastToolChange, observedGeneration } = previous!;
    const conditions = conditionsOf({ accepted, ready: NOT_SERVED }, observedGeneration, previous, now);
    const object = { metadata: { namespace, name, uid }, status: { ...conditions, toolsDigest, lastToolChange } };
    await writer.apply(RESOURCE_KINDS[kind], object, 'status').catch((error: unknown) => {
      // It went with its release or its namespace.
      if (!hasStatus(error, 404, 409)) throw error;
    });
  };
  await Readable.from(resources).forEach(mark, { concurrency: CONCURRENCY });
}
