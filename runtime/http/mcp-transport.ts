import { toNodeHandler, type NodeMcpRequestHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, isJsonContentType, PARSE_ERROR, type McpHttpHandler } from '@modelcontextprotocol/server';
import { randomUUID } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { messageOf } from '../../api/log.ts';
import type { Caller } from '../caller.ts';
import { isRecord, parseJson } from '../json.ts';
import type { Endpoint } from '../mcp/endpoint.ts';
import { sdkServer } from '../mcp/sdk-server.ts';
import type { Allowance } from '../sandbox/allowance.ts';
import { HEADER_MISMATCH } from '../upstream/param-headers.ts';
import { readBody } from './body.ts';
import { Exchange } from './exchange.ts';
import { refuse } from './refuse.ts';
import { isRequestId, toolCallIn, wrongHeaderIn, type RequestId } from './tool-call.ts';

const KEEP_ALIVE_MS = 10_000;
const SESSION_HEADER = 'mcp-session-id';

export interface Visit {
  endpoint: Endpoint;
  caller: Caller;
  /**
   * A 2025 client cancels in a request of its own, by an id that other clients use too. With this set, each client is
   * given a session id that tells it from the others. Nothing is stored under it, so any replica still answers.
   */
  labelsClients?: boolean;
}

/** MCP over stateless HTTP, in every revision. */
export class McpTransport {
  readonly #transit: Allowance;
  readonly #onRefusal: (status: number) => void;
  readonly #sdk: McpHttpHandler;
  readonly #toSdk: NodeMcpRequestHandler;
  /** Each with the key that a cancellation names it by, if its client has a label. */
  readonly #exchanges = new Map<Exchange, string | undefined>();
  readonly #keepAlive = setInterval(
    () => this.#exchanges.forEach((_, exchange) => exchange.keepAlive()),
    KEEP_ALIVE_MS,
  ).unref();

  constructor(transit: Allowance, onRefusal: (status: number) => void) {
    this.#transit = transit;
    this.#onRefusal = onRefusal;
    this.#sdk = createMcpHandler(({ authInfo }) => {
      const { endpoint, caller } = authInfo!.extra!.visit as Visit;
      return sdkServer(endpoint, caller);
    });
    this.#toSdk = toNodeHandler({
      fetch: async (...request) => {
        const response = await this.#sdk.fetch(...request);
        // Its streams ask to keep the connection, which is for the listener to decide.
        response.headers.delete('connection');
        return response;
      },
    });
  }

  handle(visit: Visit, request: IncomingMessage, response: ServerResponse): void {
    if (request.method !== 'POST') return refuse(response.setHeader('allow', 'POST'), 405, 'Method not allowed.');
    const type = request.headers['content-type'];
    if (type !== 'application/json' && !isJsonContentType(type ?? null)) {
      return refuse(response, 415, 'The Content-Type must be application/json.');
    }
    const account = this.#transit.open(visit.caller.subject);
    let exchange: Exchange | undefined;
    response.on('close', () => {
      account.resize(0);
      if (exchange && this.#exchanges.delete(exchange)) exchange.cancel();
    });
    readBody(request, account, (body) => {
      if (typeof body === 'string') return void (exchange = this.#receive(body, visit, request, response));
      this.#onRefusal(body.status);
      refuse(response, body.status, body.message);
    });
  }

  /** Ends the streams that would otherwise stay open for good. */
  async close(): Promise<void> {
    clearInterval(this.#keepAlive);
    await this.#sdk.close();
  }

  #receive(body: string, visit: Visit, request: IncomingMessage, response: ServerResponse): Exchange | undefined {
    let message: unknown;
    try {
      message = parseJson(body);
    } catch (error) {
      refuse(response, 400, `The request is not JSON: ${messageOf(error)}`, PARSE_ERROR);
      return undefined;
    }
    if (refusedForHeaders(message, visit, request, response)) return undefined;
    const call = toolCallIn(message, request.headers);
    if (call) {
      const exchange = new Exchange(call, request, response);
      this.#exchanges.set(exchange, keyOf(visit, request, call.id));
      exchange.start(visit.endpoint, visit.caller);
      return exchange;
    }
    if (isRecord(message) && visit.labelsClients) {
      if (message.method === 'initialize') response.setHeader(SESSION_HEADER, randomUUID());
      if (message.method === 'notifications/cancelled') this.#abandon(message.params, visit, request);
    }
    // The SDK hands this field, and no other, to the factory above.
    const auth = { token: '', clientId: visit.caller.subject, scopes: [], extra: { visit } };
    void this.#toSdk(Object.assign(request, { auth }), response, message);
    return undefined;
  }

  #abandon(params: unknown, visit: Visit, request: IncomingMessage): void {
    const key = isRecord(params) && isRequestId(params.requestId) && keyOf(visit, request, params.requestId);
    if (!key) return;
    for (const [exchange, other] of this.#exchanges) if (other === key) exchange.abandon();
  }
}

function refusedForHeaders(
  message: unknown,
  visit: Visit,
  request: IncomingMessage,
  response: ServerResponse,
): boolean {
  const { endpoint, caller } = visit;
  if (!endpoint.findTool || !isRecord(message) || !isRequestId(message.id)) return false;
  const header = wrongHeaderIn(message, request.headers, (name) => endpoint.findTool!(caller, name));
  if (header) refuse(response, 400, `The header ${header} must repeat its argument.`, HEADER_MISMATCH, message.id);
  return header !== undefined;
}

function keyOf({ caller }: Visit, { headers }: IncomingMessage, id: RequestId): string | undefined {
  const session = headers[SESSION_HEADER];
  return session && JSON.stringify([caller.subject, session, id]);
}
