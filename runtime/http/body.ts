import type { IncomingMessage } from 'node:http';
import { MIB } from '../../api/limits.ts';
import type { Account } from '../sandbox/allowance.ts';

/** Room for the largest script or arguments, with JSON's escapes. */
export const MAX_BODY_BYTES = 8 * MIB;

export interface BodyRefusal {
  status: number;
  message: string;
}

const TOO_LARGE: BodyRefusal = { status: 413, message: `too_large: a request may have ${MAX_BODY_BYTES} bytes.` };
const NO_ROOM: BodyRefusal = {
  status: 503,
  message: 'busy: the server has no room for this request now. Nothing ran.',
};

/** Reads a request, paying for it from `account` as it comes, so that many large ones at once cannot exhaust memory. */
export function readBody(request: IncomingMessage, account: Account, done: (body: string | BodyRefusal) => void): void {
  if (Number(request.headers['content-length']) > MAX_BODY_BYTES) return done(TOO_LARGE);
  const chunks: Buffer[] = [];
  let size = 0;
  const onData = (chunk: Buffer): void => {
    size += chunk.length;
    if (size <= MAX_BODY_BYTES && account.take(chunk.length)) return void chunks.push(chunk);
    request.off('data', onData).off('end', onEnd);
    done(size > MAX_BODY_BYTES ? TOO_LARGE : NO_ROOM);
  };
  const onEnd = (): void => done((chunks.length === 1 ? chunks.pop()! : Buffer.concat(chunks.splice(0))).toString());
  request.on('data', onData).on('end', onEnd);
}
