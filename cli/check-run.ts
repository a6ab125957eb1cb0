import { either, restrictionsOf } from '../api/policy-warnings.ts';
import { SUSPENDED, type Snapshot } from '../api/snapshot.ts';
import { isSelector } from '../api/tool-patterns.ts';
import { counted } from '../base/counted.ts';
import { matcher } from '../base/pattern.ts';
import type { ServerEntry } from '../runtime/catalog/catalog.ts';
import { describeFinding } from '../runtime/config/local/finding.ts';
import { LocalLoader } from '../runtime/config/local/loader.ts';
import type { Environment } from '../runtime/network/proxy.ts';
import { policyStatuses, toolsCoveredBy } from '../runtime/gate/policy-status.ts';
import { listedNames, pinnedNames, type ToolNames } from '../runtime/gate/tool-names.ts';
import { decide, type DescribedCall } from './check/decision.ts';
import type { Report } from './check/notation.ts';
import { OfflineGate } from './check/offline-gate.ts';
import { localSourcesOf } from './runtime-flags.ts';
import { tuneV8 } from './v8-flags.ts';

export interface CheckOptions extends DescribedCall {
  file: string[];
  policy: string[];
  mcpServer: string[];
  mcpConfig: string[];
  externalSecret: string[];
  namespace?: string;
  connect?: boolean;
  strict?: boolean;
  cases?: string[];
  replay?: string;
}

export async function runCheck(options: CheckOptions, env: Environment): Promise<Report> {
  const files = options.file;
  const { config, statuses, failures, findings, secretsElsewhere } = await new LocalLoader(
    localSourcesOf(options),
    env,
  ).load();
  const { snapshot } = config;

  const isElsewhere = matcher([...secretsElsewhere, ...options.externalSecret]);
  const all = [...failures, ...findings.filter(({ absentSecrets }) => !absentSecrets?.every(isElsewhere))];
  const errors = all.filter(({ severity }) => severity === 'error').length;
  const servers = options.connect && errors === 0 ? await listServers(options) : undefined;
  const names = servers ? listedNames(servers) : pinnedNames(snapshot);
  const lines = [...all.map(describeFinding), ...unreachable(servers ?? []), ...deadPatterns(snapshot, names)];
  if (errors > 0 || (options.strict && lines.length > 0)) {
    return {
      passed: false,
      lines: [...lines, `Failed: ${counted(errors, 'error')}, ${counted(lines.length - errors, 'warning')}.`],
    };
  }
  if (files.length > 0 && statuses.length === 0) {
    return { passed: false, lines: [`Failed: there is no McpUpstream or CodeModePolicy in ${files.join(', ')}.`] };
  }
  const answer = await answerOf(options, snapshot, names, servers);
  return { passed: answer.passed, lines: [...lines, ...answer.lines] };
}

/** What was asked of a valid configuration. */
async function answerOf(
  options: CheckOptions,
  snapshot: Snapshot,
  names: ToolNames,
  servers?: ServerEntry[],
): Promise<Report> {
  if (options.replay !== undefined) {
    const { runReplay } = await import('./check/replay.ts');
    tuneV8();
    return runReplay(snapshot, servers, options.replay, options.strict === true);
  }
  if (options.cases) {
    const { runCases } = await import('./check/cases.ts');
    return runCases(new OfflineGate(snapshot, servers), options.cases, names);
  }
  if (options.tool ?? options.resource ?? options.prompt) {
    const { lines, failure } = decide(new OfflineGate(snapshot, servers), options, names);
    return { passed: !failure, lines: failure ? [...lines, `Failed: ${failure}.`] : lines };
  }
  const policies = snapshot.policies.length === 1 ? '1 policy' : `${snapshot.policies.length} policies`;
  const notes = servers ? [] : uncheckedDenials(snapshot, names);
  return { passed: true, lines: [...notes, `Valid: ${counted(snapshot.upstreams.length, 'upstream')}, ${policies}.`] };
}

async function listServers({ file, policy, mcpServer, mcpConfig, namespace }: CheckOptions): Promise<ServerEntry[]> {
  const { withConnections } = await import('./one-shot.ts');
  return withConnections({ file, policy, mcpServer, mcpConfig, namespace }, ({ inventory }) =>
    inventory.catalog.entries(),
  );
}

function unreachable(servers: ServerEntry[]): string[] {
  return servers
    .filter(
      ({ unavailable, forwardedIdentity }) =>
        !forwardedIdentity && unavailable !== undefined && unavailable !== SUSPENDED,
    )
    .map(({ alias, unavailable }) => `warning: McpUpstream ${alias}: its tools are not known: ${unavailable}`);
}

function deadPatterns(snapshot: Snapshot, names: ToolNames): string[] {
  return policyStatuses(snapshot, names).flatMap(({ name, warning }) =>
    warning ? `warning: CodeModePolicy ${name}: ${warning}` : [],
  );
}

/** A misspelt denial leaves its tool allowed, so "Valid" must not seem to vouch for one that was not checked. */
function uncheckedDenials(snapshot: Snapshot, names: ToolNames): string[] {
  return snapshot.policies.flatMap((policy) => {
    if (toolsCoveredBy(policy, snapshot, names)) return [];
    return Object.entries(restrictionsOf(policy)).flatMap(([list, all]) => {
      const patterns = all.filter((pattern) => pattern !== '*' && !isSelector(pattern));
      if (patterns.length === 0) return [];
      return `note: CodeModePolicy ${policy.name}: In ${list}, whether a tool matches ${either(patterns)} is not known. Add --connect to find out.`;
    });
  });
}
