/** Wires the operator together: the election, a controller for each term as leader, and the admin port. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { hostname } from 'node:os';
import express from 'express';
import { connect } from '../kube/client.ts';
import { hostnameOf } from '../base/addresses.ts';
import type { Logger } from '../base/log.ts';
import { probeRoutes } from '../base/probes.ts';
import { messageOf } from '../base/thrown.ts';
import { RegoCompiler } from '../api/rego/compiler.ts';
import { Controller } from './controller.ts';
import { Election } from './election.ts';
import { Metrics } from './metrics.ts';
import type { Term } from './term.ts';

interface OperatorOptions {
  /** By default, its own. */
  namespaces?: string[] | 'all';
  onboarding?: boolean;
  adminHost: string;
  adminPort: number;
}

export async function startOperator(options: OperatorOptions, log: Logger): Promise<{ stop(): Promise<void> }> {
  const client = await connect();
  const { namespaces = [client.namespace], onboarding = false, adminHost, adminPort } = options;
  const identity = `${hostname()}_${randomUUID()}`;
  const compiler = new RegoCompiler();
  const metrics = new Metrics();

  let controller: Controller | undefined;
  const lead = (term: Term): void => {
    log.info({ identity, namespaces }, 'leading');
    controller = new Controller({ client, namespaces, onboarding, compiler, metrics, log, term });
    term.signal.addEventListener('abort', () => {
      controller = undefined;
      log.info({ identity }, 'no longer leading');
    });
  };

  const app = express().disable('x-powered-by');
  const server = app.listen(adminPort, adminHost);
  await once(server, 'listening');
  const election = new Election({ client, identity, log, lead });

  const { contentType } = metrics.registry;
  app.use(
    probeRoutes({
      // A standby is ready too, or a rollout could never replace the leader.
      whyNotReady: () => election.problem,
      metrics: { contentType, metrics: () => metrics.scrape(controller?.observe(), compiler) },
    }),
  );

  const { address, port } = server.address() as AddressInfo;
  log.info({ adminUrl: `http://${hostnameOf(address)}:${port}`, identity }, 'listening');
  return {
    async stop() {
      if (controller && (await election.isDismissed())) {
        await controller?.retire().catch((error: unknown) => {
          log.warn({ error: messageOf(error) }, 'could not mark the resources as no longer served');
        });
      }
      await election.stop();
      server.close().closeAllConnections();
    },
  };
}
