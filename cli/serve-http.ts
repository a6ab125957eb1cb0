import { createAuthenticator } from '../runtime/auth/authenticator.ts';
import { withoutFinalSlash } from '../runtime/auth/discovery.ts';
import { isLoopback } from '../base/addresses.ts';
import { serveHttp } from '../runtime/http/server.ts';
import { announceSecretLink, newSecret } from './console-secret.ts';
import type { Serving } from './serving.ts';
import { localCaller } from './sources.ts';
import { welcome } from './welcome.ts';

export async function serveUntilStopped({ runtime, flags, demo, stop, log }: Serving): Promise<void> {
  const { inventory } = runtime;
  const authenticator = await createAuthenticator(
    {
      ...flags,
      apiKeysDir: flags.apiKeys,
      env: process.env,
      snapshot: () => (inventory.loaded ? inventory.snapshot : undefined),
    },
    log,
  );
  const secret = authenticator || !runtime.store.exists ? undefined : newSecret();
  const server = await serveHttp(runtime, {
    ...flags,
    authenticator,
    secret,
    env: process.env,
    log,
    localCaller: localCaller(flags),
    drainDelayMs: flags.drainDelay,
    longestRequestMs: flags.timeoutCeiling + 1000,
  });
  // With no public URL, a server that listens on all addresses is reached through a forwarded port.
  const base = withoutFinalSlash(flags.publicUrl ?? server.url.replace(/\/\/(0\.0\.0\.0|\[::\]):/, '//localhost:'));
  runtime.consoleAddress.locate = () => base;
  const secretLink = secret && announceSecretLink(base, secret, log);
  log.info({ url: server.url, adminUrl: server.adminUrl }, 'listening');
  const access = { needsToken: Boolean(authenticator), secretLink: isLoopback(flags.host) ? secretLink : undefined };
  if (demo) console.log(welcome(server.url, demo, access));
  await stop;
  log.info('draining');
  await server.drain();
  authenticator?.stop();
}
