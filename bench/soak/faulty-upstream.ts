import type { IncomingMessage, ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { startUpstream } from '../../test/support/upstreams.ts';

/** What must stay at zero, whatever happens. */
export const violations = {
  'wrong answers': 0,
  "answers or sessions with another caller's data": 0,
  'calls sent twice': 0,
};
export const faults = { 'upstream restarts': 0, 'stalled replies': 0, 'cut replies': 0 };

const STALL_EVERY = 1009;
const CUT_EVERY = 997;

interface Echo {
  nonce: string;
  caller: string;
}

/** A server on the official SDK that notices a repeated call or a shared session, and now and then stalls or cuts a reply. */
export async function startFaultyUpstream(
  protocol: '2026' | '2025-sessions' | 'sse',
): Promise<{ flag(name: string): string; restart(): Promise<void>; stop(): Promise<void> }> {
  const nonces = new Set<string>();
  const sessionOwners = new Map<string, string>();

  let received = 0;

  /** A call that is refused for its session has not run, and may rightly come again. */
  function ran({ nonce }: Echo): void {
    if (nonces.has(nonce)) violations['calls sent twice']++;
    nonces.add(nonce);
  }

  function echo(args: Echo, { session }: { session?: string }): Echo {
    ran(args);
    if (session && (sessionOwners.get(session) ?? args.caller) !== args.caller)
      violations["answers or sessions with another caller's data"]++;
    if (session) sessionOwners.set(session, args.caller);
    return args;
  }

  function intercept(
    _request: IncomingMessage,
    response: ServerResponse,
    message?: { method: string; params: { arguments: Echo } },
  ): boolean {
    upstream.requests.length = upstream.calls.length = 0;
    if (message?.method !== 'tools/call') return false;
    if (++received % STALL_EVERY !== 0 && received % CUT_EVERY !== 0) return false;
    ran(message.params.arguments);
    if (received % STALL_EVERY === 0) {
      faults['stalled replies']++;
      return true;
    }
    faults['cut replies']++;
    response
      .writeHead(200, { 'content-type': 'application/json' })
      .write('{"jsonrpc":"2.0","result":{"cont', () => response.destroy());
    return true;
  }

  const upstream = await startUpstream({ echo, forbidden: echo }, { protocol, intercept });
  return {
    flag: upstream.flag,
    stop: () => upstream.stop(),
    async restart() {
      faults['upstream restarts']++;
      await upstream.stop();
      await sleep(100);
      await upstream.start();
    },
  };
}
