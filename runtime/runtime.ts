import type { SourceStatus } from '../api/pod-status.ts';
import { JOURNAL_MEMORY } from '../api/sizing.ts';
import type { Config } from '../api/snapshot.ts';
import type { Logger } from '../base/log.ts';
import { Pacer, WORK_PER_START } from '../base/pacer.ts';
import { SharedBudget } from '../base/shared-budget.ts';
import { MIB } from '../base/units.ts';
import { Approvals } from './approvals/approvals.ts';
import { Labels } from './calls/labels.ts';
import { Masking } from './calls/masking.ts';
import { Quotas } from './calls/quotas.ts';
import { GivenMarks } from './calls/write-back.ts';
import { Discovery } from './catalog/discovery/discovery.ts';
import { Inventory, type LimitSettings } from './config/inventory.ts';
import { ConsoleAddress } from './console/address.ts';
import { Executions } from './execution/executions.ts';
import type { SandboxMemory } from './execution/messages.ts';
import { WARM_UP } from './execution/warm-up.ts';
import { listServers, searchTools } from './mcp/discovery-tools.ts';
import { endpointOf } from './mcp/own-tools.ts';
import { Proxy } from './mcp/proxy.ts';
import { executeCode, runJs } from './mcp/script-tools.ts';
import type { Endpoints } from './mcp/services.ts';
import { bootBaseImage } from './sandbox/engine/boot.ts';
import { Parking } from './sandbox/parking.ts';
import type { StoreLocation } from './store/location.ts';
import { Store } from './store/store.ts';
import type { AuditDetail } from './telemetry/detail-text.ts';
import { createTelemetry, type Gauges } from './telemetry/telemetry.ts';
import type { ExchangeRule } from './upstream/identity/token-exchange.ts';
import { Upstreams } from './upstream/upstreams.ts';
import { Pool } from './workers/pool.ts';
import { Replication } from './workers/replication.ts';

/** Of the workers, the queue and the memory, what one of several callers may have. */
const CALLER_SHARE = 0.75;
/** What one caller may do in one turn of the event loop: 16 calls, or 64 where there is no other to wait. */
const WORK_PER_TURN = { shared: 16 * WORK_PER_START, alone: 64 * WORK_PER_START };
/** One warm thread is for the work, and one is a spare. */
const WORKERS = { warm: 2, depth: 16, queueLimitMs: 3000, warmUp: WARM_UP };
/** Search has a thread of its own, so that there is one index. The first search waits while that is built. */
const SEARCHER = { size: 1, warm: 0, depth: 1, queueLimitMs: 30_000 };
const NOT_IN_A_SIDECAR = 'A sidecar shares no store with other pods. Make this call through the pool.';

export interface RuntimeOptions extends LimitSettings {
  poolSize: number;
  parkedMemoryMb: number;
  transitMemoryMb: number;
  descriptionBudgetBytes: number;
  /** How long the first requests wait for upstreams to connect, since some clients list tools only once. */
  warmUpMs: number;
  manyCallers: boolean;
  allowLoopback: boolean;
  audit: boolean;
  auditDetail?: AuditDetail[];
  /** The URL that is told of each request for approval. */
  approvalWebhook?: string;
  store?: StoreLocation;
  exchangeRule?: ExchangeRule;
  env: NodeJS.ProcessEnv;
  log: Logger;
}

/** Publishes a configuration now or later, and again whenever it changes. */
export type ConfigSource = (
  publish: (config: Config) => void,
) => Promise<{ stop(): unknown; status?: () => SourceStatus }>;

export interface Runtime extends Endpoints {
  consoleAddress: ConsoleAddress;
  close(): Promise<void>;
}

/** Wires the parts together. What it gives serves no port yet. */
export async function startRuntime(source: ConfigSource, options: RuntimeOptions): Promise<Runtime> {
  const { log, allowLoopback, audit, env } = options;
  const share = options.manyCallers ? CALLER_SHARE : 1;
  const transit = new SharedBudget(options.transitMemoryMb * MIB, share);
  const parked = new SharedBudget(options.parkedMemoryMb * MIB, share);
  const journals = new SharedBudget(transit.capacity * JOURNAL_MEMORY.ofTransit, share);
  const parking = Parking.create(parked.capacity);
  const pacer = new Pacer(WORK_PER_TURN[options.manyCallers ? 'shared' : 'alone']);
  const consoleAddress = new ConsoleAddress();
  const store = new Store(options.store ?? {}, log);
  const upstreams = new Upstreams({
    log,
    budget: transit,
    pacer,
    chores: { runSized: async (...chore) => (await startingPool).runSized(...chore) },
    allowLoopback,
    env,
    store,
    exchangeRule: options.exchangeRule,
    link: (path) => consoleAddress.link(path),
    onChange: (name) => inventory.upstreamChanged(name),
    onUserChange: (name, principal) => inventory.userChanged(name, principal),
  });
  const inventory: Inventory = new Inventory(upstreams, { ...options, hasStore: store.exists });
  const gauges = (): Gauges => ({ ...executions.load(), ...inventory.status() });
  const telemetry = await createTelemetry({ gauges, policies: inventory, store, audit, env, log });
  inventory.on('server', ({ alias, tools, forwardedIdentity }) => {
    const names = tools.map(({ name }) => name);
    if (!forwardedIdentity) telemetry.forgetTools(alias, names);
  });
  inventory.on('removed', (alias) => telemetry.forgetServer(alias));

  let warming: Promise<void> | undefined;
  const publish = (config: Config): void => {
    const isFirst = !inventory.loaded;
    inventory.apply(config);
    log.info({ revision: inventory.revision }, 'configuration loaded');
    if (isFirst) warming = upstreams.settled(options.warmUpMs).then(() => (warming = undefined));
  };
  const url = new URL(import.meta.resolve('#runtime/worker'));
  const threads = { share, replication: new Replication(inventory), log };
  const startingPool: Promise<Pool> = bootBaseImage().then((base) => {
    const program = { url, shared: { base, parking: parking.memory } satisfies SandboxMemory };
    const onWaited = (seconds: number): void => telemetry.poolWait(seconds);
    return new Pool({ ...threads, ...WORKERS, size: options.poolSize, program, onWaited }).started();
  });
  const [pool, watch] = await Promise.all([startingPool, source(publish)]);
  inventory.sourceStatus = watch.status;
  const searcher = new Pool({ ...threads, ...SEARCHER, program: { url, shared: undefined } });

  const discovery = new Discovery({ ...options, workers: pool, searcher, transit });
  const webhook = options.approvalWebhook
    ? new (await import('./approvals/webhook.ts')).Webhook(options.approvalWebhook, { env, log, telemetry })
    : undefined;
  const approvals = new Approvals({ store, pool, telemetry, consoleAddress, webhook });
  // A quota or a label that each pod kept for itself would be evaded by a second pod, or a restart.
  const shared = options.store?.isOfOnePod ? new Store({}, log, NOT_IN_A_SIDECAR) : store;
  const calls = {
    approvals,
    pacer,
    givenMarks: new GivenMarks(),
    labels: new Labels(shared, inventory, telemetry.terms),
    quotas: new Quotas(shared, telemetry.terms),
    masking: new Masking(store, pool, telemetry.terms),
  };
  const common = { ...calls, inventory, discovery, upstreams, telemetry, pool, transit, store, log };
  if (options.auditDetail) {
    const { detailPrinter } = await import('./calls/audit-details.ts');
    telemetry.addDetails({ wanted: options.auditDetail, print: detailPrinter(common), budget: transit });
  }
  const executions: Executions = new Executions({ ...common, parking, parked, journals });
  const services = { ...common, consoleAddress, executions };
  return {
    ...services,
    code: endpointOf([listServers(services), searchTools(services), executeCode(services)], pool),
    runJs: endpointOf([runJs(services)], pool),
    proxy: (server) => new Proxy(services, server),
    get warming() {
      return warming;
    },
    async close() {
      await watch.stop();
      await executions.close();
      await telemetry.detailsWritten();
      await Promise.all([pool.close(), searcher.close()]);
      await Promise.all([upstreams.close(), telemetry.close()]);
      await Promise.all([store.close(), webhook?.close()]);
    },
  };
}
