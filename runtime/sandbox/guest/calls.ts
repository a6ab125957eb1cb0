/** The calls that wait for the host, keyed by number, so that the host holds nothing of the guest's. */
import { QUOTED, READINGS, type CallFailure } from '../bridge.ts';
import { callError } from './errors.ts';
import { nativeParse } from './host.ts';
import { parseMarked } from './json.ts';
import { withTripwire } from './missing-await.ts';

interface Pending {
  resolve(value: unknown): void;
  reject(error: unknown): void;
  site: Error;
}

export const pending = new Map<number, Pending>();
let lastId = 0;

/** `send` hands the request to the host, and gives the failure as JSON if the host refuses it. */
export function request(send: (id: string) => string | undefined): Promise<unknown> {
  const site = new Error();
  const promise = new Promise((resolve, reject) => {
    const id = ++lastId;
    const refusal = send(`${id}`);
    if (refusal === undefined) pending.set(id, { resolve, reject, site });
    else reject(callError(nativeParse(refusal) as CallFailure, site));
  });
  return withTripwire(promise);
}

export function settle(id: number, flags: number, sent: string, mark: string): void {
  const call = pending.get(id)!;
  pending.delete(id);
  const text = flags & QUOTED ? (nativeParse(sent) as string) : sent;
  const reading = flags & ~QUOTED;
  if (reading === READINGS.text) return call.resolve(text);
  if (reading === READINGS.failure) return call.reject(callError(nativeParse(text) as CallFailure, call.site));
  try {
    call.resolve(parseMarked(text, mark));
  } catch (error) {
    const isProse = error instanceof SyntaxError && error.message !== 'stack overflow';
    if (reading === READINGS['maybe-json'] && isProse) call.resolve(text);
    else call.reject(error);
  }
}
