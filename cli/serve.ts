import { createLogger, type Logger } from '../api/log.ts';
import { createAuthenticator } from '../runtime/auth/authenticator.ts';
import { isLoopback } from '../runtime/http/address-checks.ts';
import { serveHttp } from '../runtime/http/server.ts';
import { startRuntime, type Runtime } from '../runtime/runtime.ts';
import { sizingOf } from './runtime-flags.ts';
import type { ServeFlags } from './serve-flags.ts';
import { stopSignal } from './signals.ts';
import { localCaller, localSource, type Source } from './sources.ts';
import { welcome } from './welcome.ts';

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
  const { configDir, credentialsDir } = flags;
  if (flags.cluster) {
    const { watchCluster } = await import('../runtime/config/cluster.ts');
    return { watch: (publish) => watchCluster(publish, log) };
  }
  if (configDir && credentialsDir) {
    const { watchMounts } = await import('../runtime/config/mounts.ts');
    return { watch: (publish) => watchMounts({ configDir, credentialsDir }, publish, log) };
  }
  return localSource(flags, log);
}

async function overStdio(runtime: Runtime, flags: ServeFlags, stop: Promise<unknown>, log: Logger): Promise<void> {
  const { serveStdio } = await import('../runtime/mcp/stdio.ts');
  await runtime.warming;
  const server = serveStdio(runtime.code, runtime.inventory, localCaller(flags), log);
  log.info('serving on standard input and output');
  await Promise.race([stop, server.left]);
  await server.drain();
}

async function overHttp(
  runtime: Runtime,
  flags: ServeFlags,
  source: Source,
  stop: Promise<unknown>,
  log: Logger,
): Promise<void> {
  const { apiKeys: apiKeysDir, oidcIssuer, oidcAudience, serviceAccountAuth = false, publicUrl } = flags;
  const authenticator = await createAuthenticator(
    { apiKeysDir, oidcIssuer, oidcAudience, serviceAccountAuth, publicUrl, env: process.env },
    log,
  );
  const server = await serveHttp(runtime, {
    ...flags,
    authenticator,
    log,
    localCaller: localCaller(flags),
    drainDelayMs: flags.drainDelay,
    longestRequestMs: flags.timeoutCeiling + 1000,
  });
  log.info({ url: server.url, adminUrl: server.adminUrl }, 'listening');
  if (source.demo) console.log(welcome(server.url, source.demo.example));
  await stop;
  log.info('draining');
  await server.drain();
  authenticator?.stop();
}

export async function serve(flags: ServeFlags): Promise<void> {
  checkFlags(flags);
  const stop = stopSignal();
  const log = createLogger(flags.logLevel);
  const source = await sourceOf(flags, log);
  const runtime = await startRuntime(source.watch, {
    ...sizingOf(flags),
    warmUpMs: WARM_UP_MS[flags.stdio ? 'stdio' : 'http'],
    manyCallers: hasAuth(flags),
    allowLoopback: !flags.cluster,
    audit: flags.audit,
    env: process.env,
    log,
  });
  try {
    await (flags.stdio ? overStdio(runtime, flags, stop, log) : overHttp(runtime, flags, source, stop, log));
  } finally {
    await runtime.close();
    await source.demo?.stop();
  }
  log.info('stopped');
}
