import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { localhostHostValidation, localhostOriginValidation, toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler } from '@modelcontextprotocol/server';
import type { PolicySpec } from '../../api/policy-spec.ts';
import { calcServer } from './calc.ts';
import { shopServer } from './shop.ts';

export interface Demo {
  /** Values for `--mcp-server`. */
  mcpServers: string[];
  /** A script that uses both servers. It has no single quote, so it can be pasted into a shell command. */
  example: string;
  /** A script that `policies` hold for approval. */
  heldExample: string;
  policies: Record<string, PolicySpec>;
  stop(): Promise<void>;
}

const SERVERS = { shop: shopServer, calc: calcServer };

const EXAMPLE = `const { customers } = await tools.shop.list_customers();
return Promise.all(customers.map(async ({ id, name }) => {
  const { orders } = await tools.shop.list_orders({ customerId: id, status: "open" });
  const { count, sum } = await tools.calc.stats({ values: orders.map((order) => order.total) });
  return { name, openOrders: count, value: sum };
}));`;

export const HELD_EXAMPLE = `const { orders } = await tools.shop.list_orders({ customerId: "c2", status: "open" });
for (const { id, total } of orders) await tools.shop.cancel_order({ id, reason: "The kiosk has closed", refund: total });
return orders.length + " orders cancelled";`;

const APPROVAL: PolicySpec = {
  subjects: ['*'],
  upstreams: ['shop'],
  deny: [],
  approval: { tools: ['cancel_order'], expires: '1h' },
};

/** Serves two small MCP servers on a free loopback port. They are reached as any other upstream is. */
export async function startDemo(): Promise<Demo> {
  const routes = new Map(
    Object.entries(SERVERS).map(([name, build]) => [`/${name}`, toNodeHandler(createMcpHandler(build))]),
  );
  const checks = [localhostHostValidation(), localhostOriginValidation()];
  const server = createServer((request, response) => {
    const route = routes.get(request.url ?? '');
    if (!route) response.writeHead(404).end();
    else if (checks.every((check) => check(request, response))) void route(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;

  return {
    mcpServers: Object.keys(SERVERS).map((name) => `${name}=http:http://127.0.0.1:${port}/${name}`),
    example: EXAMPLE,
    heldExample: HELD_EXAMPLE,
    policies: { demo: APPROVAL },
    async stop() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}
