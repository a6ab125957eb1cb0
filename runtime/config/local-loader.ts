/** From flags and files to a configuration, and to what is wrong with them. */
import { basename } from 'node:path';
import { messageOf } from '../../api/log.ts';
import { describeProblem, type Problem } from '../../api/problem.ts';
import { RegoCompiler } from '../../api/rego.ts';
import { EVERYTHING, invalidPolicy, renderPolicy, type RenderedPolicy } from '../../api/render-policy.ts';
import type { RenderedUpstream } from '../../api/render-upstream.ts';
import { render, type ResourceStatus, type SecretLike } from '../../api/render.ts';
import type { Config } from '../../api/snapshot.ts';
import { isRecord } from '../json.ts';
import { checkSecret, readDocuments, type Documents, type Resource } from './local-documents.ts';
import { listFiles, readText } from './local-files.ts';
import { failureIn, type Finding } from './local-finding.ts';
import { parseMcpConfig, type Environment } from './local-mcp-config.ts';
import { parseServerFlag } from './local-servers.ts';

export interface LocalSources {
  /** `-f` */
  files: string[];
  /** `--mcp-server` */
  mcpServers: string[];
  /** `--mcp-config` */
  mcpConfigs: string[];
  /** `--policy` */
  policies: string[];
}

export interface Loaded {
  /** Safe to serve whatever was found, since what could not be read denies. */
  config: Config;
  statuses: ResourceStatus[];
  /** Files that could not be used at all. */
  failures: Finding[];
  /** Faults of single resources. */
  findings: Finding[];
}

/** What it remembers of earlier loads keeps a half-finished edit from opening access. */
export class LocalLoader {
  readonly #sources: LocalSources;
  readonly #env: Environment;
  readonly #compiler = new RegoCompiler();
  readonly #flagServers: RenderedUpstream[];
  readonly #configServers = new Map<string, RenderedUpstream[]>();
  #lastRead = new Map<string, Documents>();
  #sawPolicy = false;

  /** Throws on a bad flag. */
  constructor(sources: LocalSources, env: Environment) {
    this.#sources = sources;
    this.#env = env;
    this.#flagServers = sources.mcpServers.map(parseServerFlag);
    const twice = this.#flagServers.find(
      ({ config }, index, all) => all.findIndex((other) => other.config.name === config.name) < index,
    );
    if (twice) throw new Error(`--mcp-server ${twice.config.name}: the name is given twice`);
  }

  async load(): Promise<Loaded> {
    const { resources, secrets, unreadable } = this.#readFiles();
    const failures = [...unreadable];
    const servers = this.#readServers(failures);
    const policies = [
      ...unreadable.map(({ file, message, ...place }) => denyAll(basename(file), { ...place, path: [], message })),
      ...(await Promise.all(this.#sources.policies.map((file) => this.#readPolicy(file, failures)))),
    ];

    this.#sawPolicy ||= policies.length > 0 || resources.some(({ value }) => value.kind !== 'McpUpstream');
    const upstreams = servers.map((server) => ({ ...server, config: { ...server.config, open: !this.#sawPolicy } }));
    const findings = strayNamespaces(resources);
    const input = {
      resources: resources.map(({ value }) => value),
      secrets: usable(secrets, findings),
      local: { upstreams, policies },
    };
    const { config, statuses } = await render(input, this.#compiler);
    findings.push(...statuses.flatMap((status, index) => findingsOf(status, resources[index]!)));
    return { config, statuses, failures, findings };
  }

  #readFiles(): Documents {
    const read = new Map(listFiles(this.#sources.files).map((file) => [file, this.#readFile(file)]));
    this.#lastRead = read;
    const all = [...read.values()];
    return {
      resources: all.flatMap(({ resources }) => resources),
      secrets: all.flatMap(({ secrets }) => secrets),
      unreadable: all.flatMap(({ unreadable }) => unreadable.slice(0, 1)),
    };
  }

  /** A file that breaks keeps its upstreams, so that they are still connected when it is mended. */
  #readFile(file: string): Documents {
    const last = this.#lastRead.get(file);
    try {
      if (file.endsWith('.rego')) throw new Error('-f takes YAML or JSON; give a Rego file with --policy');
      const text = readText(file);
      // `command > file` leaves it so for as long as the command runs.
      if (text === '' && last?.resources.length)
        throw new Error('it has become empty; delete it or leave a comment in it');
      const documents = readDocuments(file, text);
      return last && documents.unreadable.length > 0 ? { ...last, unreadable: documents.unreadable } : documents;
    } catch (error) {
      return { resources: [], secrets: [], ...last, unreadable: [failureIn(file, error)] };
    }
  }

  /** These files grant nothing by themselves, so one that breaks keeps the servers it had. */
  #readServers(failures: Finding[]): RenderedUpstream[] {
    const servers = new Map(this.#flagServers.map((server) => [server.config.name, server]));
    for (const file of new Set(this.#sources.mcpConfigs)) {
      try {
        this.#configServers.set(file, parseMcpConfig(file, readText(file), this.#env));
      } catch (error) {
        failures.push(failureIn(file, error));
      }
      for (const server of this.#configServers.get(file) ?? []) {
        if (servers.has(server.config.name))
          failures.push({ file, severity: 'error', message: `the name "${server.config.name}" is given twice` });
        else servers.set(server.config.name, server);
      }
    }
    return [...servers.values()];
  }

  /** A Rego file is a policy for every caller and upstream. */
  async #readPolicy(file: string, failures: Finding[]): Promise<RenderedPolicy> {
    const name = basename(file);
    let policy: RenderedPolicy;
    try {
      policy = await renderPolicy({ name }, { ...EVERYTHING, deny: [], rego: readText(file) }, this.#compiler);
    } catch (error) {
      policy = denyAll(name, { path: [], message: messageOf(error) });
    }
    for (const { line, column, message } of policy.fault?.problems ?? [])
      failures.push({ file, line, column, severity: 'error', message });
    return policy;
  }
}

function denyAll(name: string, problem: Problem): RenderedPolicy {
  return invalidPolicy({ name }, EVERYTHING, 'Unreadable', [problem]);
}

function usable(secrets: Resource[], findings: Finding[]): SecretLike[] {
  return secrets.flatMap((secret) => {
    const checked = checkSecret(secret.value);
    if ('value' in checked) return checked.value;
    findings.push(...checked.problems.map((problem) => errorIn(secret, 'Secret', problem)));
    return [];
  });
}

/** Files are served as one namespace, while in a cluster a policy would not reach another. */
function strayNamespaces(resources: Resource[]): Finding[] {
  const namespaceOf = ({ value }: Resource): unknown => isRecord(value.metadata) && value.metadata.namespace;
  const [first, ...others] = resources.filter(namespaceOf);
  const stray = others.find((resource) => namespaceOf(resource) !== namespaceOf(first!));
  const message = 'these files name several namespaces, and are read as one; in a cluster each stands alone';
  return stray ? [{ ...stray.locate({ path: ['metadata', 'namespace'] }), severity: 'warning', message }] : [];
}

function findingsOf({ kind, name, reason, message, problems, warning }: ResourceStatus, resource: Resource): Finding[] {
  const subject = `${kind} ${name}`;
  // A repository rarely holds the Secrets that its upstreams use.
  if (reason === 'SecretNotFound' && problems.every((problem) => 'reason' in problem && problem.reason === reason)) {
    return [{ ...resource.locate(problems[0]!), severity: 'warning', message: `${subject}: ${message}` }];
  }
  if (!warning) return problems.map((problem) => errorIn(resource, subject, problem));
  const path = kind === 'McpUpstream' ? ['metadata', 'name'] : ['spec', 'upstreams'];
  return [{ ...resource.locate({ path }), severity: 'warning', message: `${subject}: ${warning.message}` }];
}

function errorIn(resource: Resource, subject: string, problem: Problem): Finding {
  return { ...resource.locate(problem), severity: 'error', message: `${subject}: ${describeProblem(problem)}` };
}
