import type { Logger } from '../../api/log.ts';
import type { Config } from '../../api/snapshot.ts';
import { fingerprint, listFiles } from './local-files.ts';
import { describeFinding } from './local-finding.ts';
import { LocalLoader, type Loaded, type LocalSources } from './local-loader.ts';
import type { Environment } from './local-mcp-config.ts';

export type { LocalSources };

/** Asking sees what file events miss: a swapped link higher up the path, a bind mount, a network share. */
const POLL_MS = 200;

/** Publishes once before it resolves, and again whenever the files change. Rejects on a bad flag or file. */
export async function watchLocal(
  sources: LocalSources,
  publish: (config: Config) => void,
  log: Logger,
  env: Environment = process.env,
): Promise<{ stop(): void }> {
  const loader = new LocalLoader(sources, env);
  const watched = (): string[] => [...listFiles(sources.files), ...sources.mcpConfigs, ...sources.policies];
  const announce = ({ config, failures, findings }: Loaded): void => {
    for (const finding of [...failures, ...findings])
      log[finding.severity === 'error' ? 'error' : 'warn'](describeFinding(finding));
    publish(config);
  };

  let published = fingerprint(watched());
  const first = await loader.load();
  if (first.failures.length > 0) throw new Error(first.failures.map(describeFinding).join('\n'));
  announce(first);

  let previous = published;
  let stopped = false;
  let timer: NodeJS.Timeout | undefined;

  // Only files that stood still for a whole interval, and while they were read, are served. In the middle of a save a
  // policy may be missing or cut short, and what is left may allow more.
  async function poll(): Promise<void> {
    const current = fingerprint(watched());
    const settled = current === previous;
    previous = current;
    if (!settled || current === published) return;
    const loaded = await loader.load();
    if (stopped || fingerprint(watched()) !== current) return;
    published = current;
    announce(loaded);
  }

  function schedule(): void {
    if (stopped) return;
    const run = (): void =>
      void poll()
        .catch((error: unknown) => log.error({ err: error }, 'reloading failed'))
        .then(schedule);
    timer = setTimeout(run, POLL_MS).unref();
  }

  if (sources.files.length + sources.mcpConfigs.length + sources.policies.length > 0) schedule();
  return {
    stop() {
      stopped = true;
      clearTimeout(timer);
    },
  };
}
