import { createLogger, type Logger } from '../base/log.ts';
import { exchangeRule } from '../runtime/auth/exchange-rule.ts';
import { isLoopback } from '../base/addresses.ts';
import { startRuntime } from '../runtime/runtime.ts';
import { sizingOf } from './runtime-flags.ts';
import type { ServeFlags } from './serve-flags.ts';
import { stopSignal } from './signals.ts';
import { localSource, type Source } from './sources.ts';
import { storeOf } from './store-flags.ts';

/** An editor starts us and lists tools at once, so there the upstreams get longer to connect. */
const WARM_UP_MS = { http: 2000, stdio: 10_000 };

function hasAuth(flags: ServeFlags): boolean {
  return Boolean(flags.apiKeys ?? flags.oidcIssuer ?? flags.serviceAccountAuth);
}

function checkFlags(flags: ServeFlags): void {
  if (!flags.configDir !== !flags.credentialsDir) throw new Error('--config-dir and --credentials-dir go together.');
  if (flags.caller && hasAuth(flags))
    throw new Error('--caller names callers without a token, and with authentication there are none.');
  if (!flags.stdio && !isLoopback(flags.host) && !hasAuth(flags) && flags.auth) {
    throw new Error(
      `Anyone who reaches ${flags.host} could call every tool. Give --api-keys, --oidc-issuer or --service-account-auth, or else --no-auth.`,
    );
  }
}

async function sourceOf(flags: ServeFlags, log: Logger): Promise<Source> {
  const { configDir, credentialsDir, heartbeat } = flags;
  if (flags.cluster) {
    const { watchCluster } = await import('../runtime/config/cluster.ts');
    return { watch: (publish) => watchCluster(publish, log) };
  }
  if (configDir && credentialsDir) {
    const { watchMounts } = await import('../runtime/config/mounts.ts');
    return { watch: (publish) => watchMounts({ configDir, credentialsDir, heartbeat }, publish, log) };
  }
  return localSource(flags, log);
}

export async function serve(flags: ServeFlags): Promise<void> {
  checkFlags(flags);
  const store = await storeOf(flags);
  const stop = stopSignal();
  const log = createLogger(flags.logLevel);
  const source = await sourceOf(flags, log);
  const starting = startRuntime(source.watch, {
    ...sizingOf(flags),
    warmUpMs: WARM_UP_MS[flags.stdio ? 'stdio' : 'http'],
    manyCallers: hasAuth(flags),
    allowLoopback: !flags.cluster,
    audit: flags.audit,
    auditDetail: flags.auditDetail,
    approvalWebhook: flags.approvalWebhook,
    store,
    exchangeRule: exchangeRule(flags, process.env),
    env: process.env,
    log,
  });
  // The transport loads while the workers start and policy compiles.
  const [runtime, transport] = await Promise.all([
    starting,
    flags.stdio ? import('./serve-stdio.ts') : import('./serve-http.ts'),
  ]);
  try {
    await transport.serveUntilStopped({ runtime, flags, demo: source.demo, stop, log });
  } finally {
    await runtime.close();
    await source.demo?.stop();
  }
  log.info('stopped');
  // Libraries cannot end a TLS handshake with a silent issuer or collector, and its socket would keep us alive.
  setTimeout(() => process.exit(), 1000).unref();
}
