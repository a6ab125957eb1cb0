import {
  Client,
  CLIENT_CAPABILITIES_META_KEY,
  CLIENT_INFO_META_KEY,
  PROTOCOL_VERSION_META_KEY,
  ProtocolError,
} from '@modelcontextprotocol/client';
import { VERSION } from '../../api/version.ts';
import type { Envelope } from './call-request.ts';
import type { SdkTransport } from './sdk-transport.ts';

const CLIENT_INFO = { name: 'codemode', version: VERSION };

/**
 * Agrees on a protocol revision. Over HTTP the SDK's probe finds the newest. A child or an SSE stream starts with
 * `initialize`, since an older server may hang or exit on the probe, and is probed only if it refuses that.
 */
export async function handshake(newTransport: () => SdkTransport, probe: boolean, timeout: number): Promise<Client> {
  const client = new Client(CLIENT_INFO, { versionNegotiation: { mode: probe ? 'auto' : 'legacy' } });
  try {
    await client.connect(newTransport(), { timeout });
    return client;
  } catch (error) {
    if (probe || !(error instanceof ProtocolError)) throw error;
    return handshake(newTransport, true, timeout).catch(() => Promise.reject(error));
  }
}

export function envelopeOf(client: Client): Envelope {
  if (client.getProtocolEra() !== 'modern') return undefined;
  return JSON.stringify({
    [PROTOCOL_VERSION_META_KEY]: client.getNegotiatedProtocolVersion(),
    [CLIENT_INFO_META_KEY]: CLIENT_INFO,
    [CLIENT_CAPABILITIES_META_KEY]: {},
  }).slice(1, -1);
}
