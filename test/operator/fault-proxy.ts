import { once } from 'node:events';
import { Agent, createServer, request } from 'node:https';

/** Stands between a process and the tests' API server, records its requests, and spoils those it is told to. */
export async function startFaultProxy(api, t) {
  const agent = new Agent({ ca: api.tls.cert, keepAlive: true });
  const watches = new Set<any>();
  const proxy = {
    url: '',
    requests: [],
    /** Everything that the API server has sent back. */
    received: '',
    /** Returns true for a request that it has answered itself, or means to leave unanswered. */
    intercept: (_request, _response) => false,
    watches,
    /** Of each open watch, nothing more is passed on, not even its end. */
    silence() {
      for (const { reply } of watches) reply.unpipe().resume();
    },
    reset() {
      for (const { response } of watches) response.destroy();
    },
    endWatches(last = '') {
      proxy.silence();
      for (const { response } of watches) response.end(last);
    },
  };

  const server = createServer(api.tls, (incoming, response) => {
    const { method, url, headers } = incoming;
    const seen = { method, url, isWatch: url.includes('watch=true'), isLease: url.includes('/leases/') };
    proxy.requests.push(seen);
    if (proxy.intercept(seen, response)) return;

    const outgoing = request(api.url + url, { method, headers, agent }, (reply) => {
      response.writeHead(reply.statusCode, reply.headers).flushHeaders();
      reply.on('data', (chunk) => (proxy.received += chunk)).pipe(response);
      const watch = { reply, response };
      if (seen.isWatch) watches.add(watch);
      response.on('close', () => (watches.delete(watch), reply.complete || outgoing.destroy()));
    });
    incoming.pipe(outgoing.on('error', () => response.destroy()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => (server.close().closeAllConnections(), agent.destroy()));
  proxy.url = `https://127.0.0.1:${(server.address() as any).port}`;
  return proxy;
}

export function refuse(response, code, message) {
  response.writeHead(code, { 'content-type': 'application/json' });
  response.end(JSON.stringify({ kind: 'Status', code, message }));
  return true;
}
