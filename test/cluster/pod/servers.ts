import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';

const received = [];

/** Two origins that note each request and refuse it. */
export async function startRecorder() {
  for (const port of [8080, 8081]) {
    const server = createHttpServer(({ url, headers }, response) => {
      received.push({ url, authorization: headers.authorization });
      response.writeHead(503).end();
    });
    await once(server.listen(port), 'listening');
  }
}

export const recorded = () => received;

const sockets = new Set<any>();
const relay = createServer((socket) => {
  sockets.add(socket);
  const { KUBERNETES_SERVICE_PORT, KUBERNETES_SERVICE_HOST } = process.env;
  pipeline(socket, connect(Number(KUBERNETES_SERVICE_PORT), KUBERNETES_SERVICE_HOST), socket, () =>
    sockets.delete(socket),
  );
});

/** A way to the API server that can be cut: an outage for the pods sent through it, and for nobody else. */
export async function startRelay() {
  await once(relay.listen(8443), 'listening');
}

/** Gives the number of connections cut. */
export function stopRelay() {
  const { size } = sockets;
  relay.close();
  for (const socket of sockets) socket.resetAndDestroy();
  return size;
}
