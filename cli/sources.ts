import type { Logger } from '../base/log.ts';
import { callerNamed } from '../runtime/auth/service-accounts.ts';
import { ANONYMOUS, type Caller } from '../api/caller.ts';
import { watchLocal, type LocalSources } from '../runtime/config/local/watch.ts';
import { isLoopback } from '../base/addresses.ts';
import type { Demo } from './demo/demo.ts';
import type { ConfigSource } from '../runtime/runtime.ts';
import { localSourcesOf, type SourceFlags } from './runtime-flags.ts';

export interface Source {
  watch: ConfigSource;
  /** Set if no upstream was given, and so the demo servers stand in. */
  demo?: Demo;
}

export function localCaller({ caller }: SourceFlags): Caller {
  return caller === undefined ? ANONYMOUS : callerNamed(caller);
}

/** A demo that serves other machines is the upstream of their pool, whose own policy decides what needs approval. */
export async function localSource(flags: SourceFlags & { host?: string }, log: Logger): Promise<Source> {
  const sources: LocalSources = { ...localSourcesOf(flags), hasCaller: flags.caller !== undefined };
  const given = sources.files.length + sources.mcpServers.length + sources.mcpConfigs.length > 0;
  const demo = given ? undefined : await (await import('./demo/demo.ts')).startDemo();
  if (demo) sources.mcpServers = demo.mcpServers;
  if (demo && (flags.host === undefined || isLoopback(flags.host))) sources.builtInPolicies = demo.policies;
  return { watch: (publish) => watchLocal(sources, publish, log), demo };
}
