import type { Express } from 'express';
import { once } from 'node:events';
import { createServer, IncomingMessage, ServerResponse, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf } from '../../base/thrown.ts';
import { SlotList } from '../../base/slot-list.ts';
import { hostnameOf } from '../../base/addresses.ts';
import { checkForStall, STALL_CHECK_MS, TRICKLE_LIMIT_MS } from './stalls.ts';

/** Longer than load balancers keep an idle connection, so that they never reuse one that we are closing. */
const KEEP_ALIVE_MS = 620_000;
const BACKLOG = 4096;

/** Express swaps the prototype of each request and response, which slows all use of them. These are born with it. */
function classesFor(app: Express): {
  IncomingMessage: typeof IncomingMessage;
  ServerResponse: typeof ServerResponse<IncomingMessage>;
} {
  class Request extends IncomingMessage {}
  class Response extends ServerResponse {}
  Object.assign(app, {
    request: Object.setPrototypeOf(Request.prototype, app.request) as unknown,
    response: Object.setPrototypeOf(Response.prototype, app.response) as unknown,
  });
  return { IncomingMessage: Request, ServerResponse: Response };
}

/** An HTTP port that can be closed without failing a request. */
export class Listener {
  readonly #server: Server;
  readonly #open = new SlotList<ServerResponse>();
  readonly #stallCheck = setInterval(() => {
    for (const response of this.#open.items()) checkForStall(response, performance.now());
  }, STALL_CHECK_MS).unref();
  #draining = false;
  url = '';

  static async open(app: Express, host: string, port: number, flag: string): Promise<Listener> {
    const listener = new Listener(app);
    try {
      await once(listener.#server.listen({ host, port, backlog: BACKLOG }), 'listening');
    } catch (error) {
      throw new Error(`Cannot listen on ${host}:${port}; choose another ${flag}. ${messageOf(error)}`);
    }
    listener.url = `http://${hostnameOf(host)}:${(listener.#server.address() as AddressInfo).port}`;
    return listener;
  }

  private constructor(app: Express) {
    const options = { ...classesFor(app), keepAliveTimeout: KEEP_ALIVE_MS, requestTimeout: TRICKLE_LIMIT_MS };
    const serve = (request: IncomingMessage, response: ServerResponse): void => {
      if (this.#draining) response.shouldKeepAlive = false;
      const place = this.#open.add(response);
      response.on('close', () => this.#open.vacate(place));
      app(request, response);
    };
    this.#server = createServer(options as object, (request, response) => {
      // A pipelined request waits its turn. Until then its response is never told that the client has left, and so
      // would keep what it had taken for good.
      if (response.socket) serve(request, response);
      else response.once('socket', () => process.nextTick(serve, request, response));
    });
  }

  /** Goes on serving, but tells each client to take its next request elsewhere. */
  drain(): void {
    this.#draining = true;
    for (const response of this.#open.items()) response.shouldKeepAlive = false;
  }

  /** Takes no more connections, and waits up to `limitMs` for the requests under way. */
  async close(limitMs: number): Promise<void> {
    this.drain();
    const closed = once(this.#server.close(), 'close');
    const sweep = setInterval(() => (this.#open.size === 0 ? this.#server.closeAllConnections() : undefined), 20);
    const limit = setTimeout(() => this.#server.closeAllConnections(), limitMs);
    await closed;
    clearInterval(sweep);
    clearInterval(this.#stallCheck);
    clearTimeout(limit);
  }
}
