/** From flags and files to a configuration, and to what is wrong with them. */
import { basename } from 'node:path';
import type { Problem } from '../../../api/problem.ts';
import { RegoCompiler } from '../../../api/rego/compiler.ts';
import {
  EVERYTHING,
  invalidPolicy,
  renderPolicy,
  renderRegoFile,
  type RenderedPolicy,
} from '../../../api/render-policy.ts';
import type { RenderedUpstream } from '../../../api/render-upstream.ts';
import { render, type ResourceStatus } from '../../../api/render.ts';
import type { PolicySpec } from '../../../api/policy-spec.ts';
import { isGranting, type Config } from '../../../api/snapshot.ts';
import { messageOf } from '../../../base/thrown.ts';
import { isRecord } from '../../../base/json.ts';
import { readFiles, type Content, type FileStates } from '../../../base/watch-files.ts';
import type { Environment } from '../../network/proxy.ts';
import type { Documents, Resource } from './documents.ts';
import { listFiles, textOf } from './files.ts';
import { failureIn, type Finding } from './finding.ts';
import { findingsOf, hasDataLabel, strayNamespaces, usableConfigMaps, usableSecrets } from './review.ts';
import { parseServerFlag } from './servers.ts';
import { holdsIn, withSharing } from './team-view.ts';
import { scopeOfUpstream, UnsettledFiles, type Part } from './unsettled.ts';

export interface LocalSources {
  /** `-f` */
  files: string[];
  /** `--mcp-server` */
  mcpServers: string[];
  /** `--mcp-config` */
  mcpConfigs: string[];
  /** `--policy` */
  policies: string[];
  /** `--namespace`, for files that hold the resources of many. */
  namespace?: string;
  /** `--caller` was given to a server. */
  hasCaller?: boolean;
  /** The demo's own, by name. Unlike a user's, they leave the servers open. */
  builtInPolicies?: Record<string, PolicySpec>;
}

export interface Loaded {
  /** Safe to serve whatever was found, since what could not be read denies. */
  config: Config;
  statuses: ResourceStatus[];
  /** Files that could not be used at all. */
  failures: Finding[];
  /** Faults of single resources. */
  findings: Finding[];
  /** The Secrets that the files declare to come from elsewhere. */
  secretsElsewhere: string[];
}

const NO_GRANT =
  'no policy grants anything, so every call is denied; to grant all but what it denies, add `allow := true`';

/** What it remembers of earlier loads keeps a half-finished edit from opening access. */
export class LocalLoader {
  readonly #sources: LocalSources;
  readonly #env: Environment;
  readonly #compiler = new RegoCompiler();
  readonly #flagServers: RenderedUpstream[];
  readonly #configServers = new Map<string, RenderedUpstream[]>();
  readonly #unsettled = new UnsettledFiles();
  #lastRead = new Map<string, Documents>();
  #needsGrants = false;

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

  files(): string[] {
    const { files, mcpConfigs, policies } = this.#sources;
    return [...listFiles(files), ...mcpConfigs, ...policies];
  }

  async load(files = readFiles(this.files())): Promise<Loaded> {
    const { namespace, hasCaller } = this.#sources;
    const { resources: all, secrets, configMaps, secretsElsewhere, unreadable } = await this.#readFiles(files);
    const resources = namespace ? all.filter(({ value }) => holdsIn(value, namespace)) : all;
    const failures = [...unreadable];
    const findings = namespace ? [] : strayNamespaces(resources);
    const servers = await this.#readServers(files, failures, findings);
    const policies = [
      ...unreadable.map(({ file, message, ...place }) => denyAll(basename(file), { ...place, path: [], message })),
      ...(await Promise.all(
        this.#sources.policies.map((file) => this.#readPolicy(file, files.get(file)!.settled!, failures)),
      )),
    ];

    this.#needsGrants ||=
      policies.length > 0 || resources.some(({ value }) => value.kind !== 'McpUpstream') || this.#hasEmptyPath();
    const upstreams = servers.map((server) => ({ ...server, config: { ...server.config, open: !this.#needsGrants } }));
    const denials = await this.#unsettled.denials(files, (file, content) => this.#partsOf(file, content));
    findings.push(...denials.findings);
    for (const [name, spec] of Object.entries(this.#sources.builtInPolicies ?? {}))
      policies.push(await renderPolicy({ name }, spec, this.#compiler));
    const input = {
      resources: resources.map(({ value }) => value),
      secrets: usableSecrets(secrets, findings),
      configMaps: usableConfigMaps(configMaps, findings),
      local: { upstreams, policies: [...policies, ...denials.policies], hasCaller },
    };
    const { config, statuses } = await render(namespace ? withSharing(input, namespace) : input, this.#compiler);
    this.#compiler.sweep();
    findings.push(...statuses.flatMap((status, index) => findingsOf(status, resources[index]!)));
    const [file] = this.#sources.policies;
    if (file && failures.length === 0 && !config.snapshot.policies.some(isGranting)) {
      findings.push({ file, severity: 'warning', message: NO_GRANT });
    }
    return { config, statuses, failures, findings, secretsElsewhere };
  }

  /** A `-f` path with no resource in it may be where the policies should have been, as when a mount has failed. */
  #hasEmptyPath(): boolean {
    const hasResources = (file: string): boolean => Boolean(this.#lastRead.get(file)?.resources.length);
    return this.#sources.files.some((path) => !listFiles([path]).some(hasResources));
  }

  async #readFiles(files: FileStates): Promise<Documents> {
    const { mcpConfigs, policies } = this.#sources;
    const read = new Map<string, Documents>();
    for (const [file, { settled }] of files) {
      if (settled && !mcpConfigs.includes(file) && !policies.includes(file))
        read.set(file, await this.#readFile(file, settled));
    }
    this.#lastRead = read;
    const all = [...read.values()];
    return {
      resources: all.flatMap(({ resources }) => resources),
      secrets: all.flatMap(({ secrets }) => secrets),
      configMaps: all.flatMap(({ configMaps }) => configMaps),
      secretsElsewhere: all.flatMap(({ secretsElsewhere }) => secretsElsewhere),
      unreadable: all.flatMap(({ unreadable }) => unreadable.slice(0, 1)),
    };
  }

  /** A file that breaks keeps its upstreams, so that they are still connected when it is mended. */
  async #readFile(file: string, content: Content): Promise<Documents> {
    const { noDocuments, readDocuments } = await import('./documents.ts');
    const last = this.#lastRead.get(file);
    try {
      if (file.endsWith('.rego')) throw new Error('-f takes YAML or JSON; give a Rego file with --policy');
      const text = textOf(content);
      // `command > file` leaves it so for as long as the command runs.
      if (text === '' && last?.resources.length)
        throw new Error('it has become empty; delete it or leave a comment in it');
      const documents = readDocuments(file, text);
      return last && documents.unreadable.length > 0 ? { ...last, unreadable: documents.unreadable } : documents;
    } catch (error) {
      return { ...noDocuments(), ...last, unreadable: [failureIn(file, error)] };
    }
  }

  /** A file that breaks keeps its servers connected. Their calls are denied, since the edit may have restricted them. */
  async #readServers(files: FileStates, failures: Finding[], findings: Finding[]): Promise<RenderedUpstream[]> {
    const servers = new Map(this.#flagServers.map((server) => [server.config.name, server]));
    for (const file of new Set(this.#sources.mcpConfigs)) {
      const { parseMcpConfig } = await import('./mcp-config.ts');
      const content = files.get(file)!.settled!;
      if (content instanceof Error) this.#configServers.delete(file);
      try {
        const read = parseMcpConfig(file, textOf(content), this.#env);
        this.#configServers.set(file, read.servers);
        findings.push(...read.findings);
      } catch (error) {
        failures.push(failureIn(file, error));
        this.#configServers.set(file, (this.#configServers.get(file) ?? []).map(withCallsDenied));
      }
      for (const server of this.#configServers.get(file) ?? []) {
        const { name } = server.config;
        if (servers.has(name)) failures.push({ file, severity: 'error', message: `the name "${name}" is given twice` });
        else servers.set(name, server);
      }
    }
    return [...servers.values()];
  }

  /** A Rego file is a policy for every caller and upstream. */
  async #readPolicy(file: string, content: Content, failures: Finding[]): Promise<RenderedPolicy> {
    const name = basename(file);
    let policy: RenderedPolicy;
    try {
      policy = await renderRegoFile(name, textOf(content), this.#compiler);
    } catch (error) {
      policy = denyAll(name, { path: [], message: messageOf(error) });
    }
    for (const { line, column, message } of policy.fault?.problems ?? [])
      failures.push({ file, line, column, severity: 'error', message });
    return policy;
  }

  async #partsOf(file: string, content: Content): Promise<Part[] | undefined> {
    const { readDocuments } = await import('./documents.ts');
    const { parseMcpConfig } = await import('./mcp-config.ts');
    try {
      const text = textOf(content);
      if (this.#sources.policies.includes(file)) return [{ content: text, scope: EVERYTHING }];
      if (this.#sources.mcpConfigs.includes(file)) {
        const { servers } = parseMcpConfig(file, text, this.#env);
        return servers.map(({ config }) => ({ content: config, scope: scopeOfUpstream(config.name) }));
      }
      const { resources, configMaps, unreadable } = readDocuments(file, text);
      // A policy in any other file may read a ConfigMap.
      const data = configMaps.filter(hasDataLabel).map(({ value }) => ({ content: value, scope: EVERYTHING }));
      return unreadable.length > 0 ? undefined : [...resources.map(partOf), ...data];
    } catch {
      // Half a save. If the file settles like this, reading it reports the fault.
      return undefined;
    }
  }
}

function partOf({ value: { kind, metadata, spec } }: Resource): Part {
  const name = isRecord(metadata) ? metadata.name : undefined;
  const fields = isRecord(spec) ? spec : {};
  const { subjects, upstreams } = fields;
  return {
    content: [kind, name, { ...fields, description: undefined }],
    scope: kind === 'McpUpstream' ? scopeOfUpstream(name) : { subjects, upstreams },
  };
}

function withCallsDenied(server: RenderedUpstream): RenderedUpstream {
  return { ...server, config: { ...server.config, denied: 'its --mcp-config file has a fault, which the log names' } };
}

function denyAll(name: string, problem: Problem): RenderedPolicy {
  return invalidPolicy({ name }, EVERYTHING, 'Unreadable', [problem]);
}
