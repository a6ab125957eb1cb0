/** Asks a namespace's pool pods what they have loaded and reached. */
import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { Readable } from 'node:stream';
import { z } from 'zod';
import { hostnameOf } from '../base/addresses.ts';
import { MIB } from '../base/units.ts';
import { HIDING_CAUSES, type PodStatus } from '../api/pod-status.ts';
import { messageOf } from '../base/thrown.ts';
import type { Pod } from './kinds.ts';

export const POOL_SELECTOR = 'app.kubernetes.io/name=codemode,app.kubernetes.io/component=runtime';

const TIMEOUT_MS = 2000;
const MAX_STATUS_BYTES = 4 * MIB;
const CONCURRENCY = 16;
const MAX_CHANGE_LENGTH = 16_384;

const identity = { name: z.string(), generation: z.int().optional() };
const podStatus: z.ZodType<PodStatus> = z.object({
  revision: z.string().nullable(),
  upstreams: z.array(
    z.object({
      ...identity,
      state: z.enum(['connecting', 'connected', 'unavailable']),
      tool_count: z.int().min(0),
      last_error: z.string().optional(),
      users: z.int().min(0).optional(),
      tools_digest: z.string().max(64).optional(),
      last_tool_change: z.object({ time: z.iso.datetime(), message: z.string().max(MAX_CHANGE_LENGTH) }).optional(),
      hidden_tools: z
        .object({ count: z.int(), first: z.array(z.object({ name: z.string(), cause: z.enum(HIDING_CAUSES) })) })
        .optional(),
    }),
  ),
  policies: z.array(
    z.object({
      ...identity,
      error: z.string().optional(),
      warning: z.string().optional(),
      needs_store: z.string().optional(),
    }),
  ),
});

export interface Answer {
  pod: string;
  revision: string | null;
  upstreams: Map<string, PodStatus['upstreams'][number]>;
  policies: Map<string, PodStatus['policies'][number]>;
}

export interface Pool {
  /** How many pods there are, ready or not. */
  size: number;
  /** Of the ready pods, in order of name. */
  answers: Answer[];
  silent: Array<{ pod: string; error: string }>;
}

/** Undefined for a pod that the Service sends no requests to. */
export function statusUrlOf({ metadata, spec, status: { podIP, conditions } }: Pod): string | undefined {
  const ready = conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
  const port = spec.containers.flatMap(({ ports = [] }) => ports).find(({ name }) => name === 'admin');
  if (!ready || !podIP || !port || metadata.deletionTimestamp) return undefined;
  return `http://${hostnameOf(podIP)}:${port.containerPort}/status`;
}

export async function askPool(pods: Pod[]): Promise<Pool> {
  const ready = pods.filter(statusUrlOf).sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  const replies = (await Readable.from(ready).map(ask, { concurrency: CONCURRENCY }).toArray()) as Reply[];
  return {
    size: pods.length,
    answers: replies.filter((reply) => 'revision' in reply),
    silent: replies.filter((reply) => 'error' in reply),
  };
}

type Reply = Answer | Pool['silent'][number];

async function ask(pod: Pod): Promise<Reply> {
  const { name } = pod.metadata;
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  try {
    const { revision, upstreams, policies } = await fetchStatus(statusUrlOf(pod)!, signal);
    return { pod: name, revision, upstreams: byName(upstreams), policies: byName(policies) };
  } catch (error) {
    return { pod: name, error: signal.aborted ? `no answer in ${TIMEOUT_MS / 1000} s` : messageOf(error) };
  }
}

/** No error quotes the reply: whatever answers at a pod's address must not get its text into a status. */
async function fetchStatus(url: string, signal: AbortSignal): Promise<PodStatus> {
  const request = get(url, { signal, agent: false }).on('error', () => {});
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    if ((bytes += chunk.length) > MAX_STATUS_BYTES) throw new Error(`its reply is over ${MAX_STATUS_BYTES / MIB} MiB`);
    chunks.push(chunk);
  }
  try {
    return podStatus.parse(JSON.parse(Buffer.concat(chunks).toString()));
  } catch {
    throw new Error(`its reply (HTTP ${response.statusCode}) is not a status`);
  }
}

function byName<T extends { name: string }>(items: T[]): Map<string, T> {
  return new Map(items.map((item) => [item.name, item]));
}
