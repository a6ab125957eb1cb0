/** A configuration as one ConfigMap and one Secret. Whoever can edit those must not gain a command or a credential. */
import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import { z } from 'zod';
import { CONFIG_MAP, SECRET, type Selection } from '../kube/objects.ts';
import { LIMIT_CEILINGS, MIN_MEMORY_MB } from './limits.ts';
import { MIB } from '../base/units.ts';
import { check, describeProblems, type Problem } from './problem.ts';
import { callerHeaderName, callerSource, headerName, headerValue, httpUrl } from './upstream-spec.ts';
import { revisionOf } from './revision.ts';
import { canonicalJson, digest } from '../base/digest.ts';
import { OPTIONAL_INPUTS } from './rego/input.ts';
import {
  DETECTORS,
  type Config,
  type Credentials,
  type PolicyConfig,
  type Snapshot,
  type UpstreamConfig,
} from './snapshot.ts';

export const CONFIG_MAP_NAME = 'codemode-config';
export const SECRET_NAME = 'codemode-credentials';

// A Role with `resourceNames` allows a list or a watch only if it selects by that name.
export const STORED_SNAPSHOT: Selection = { kind: CONFIG_MAP, fieldSelector: `metadata.name=${CONFIG_MAP_NAME}` };
export const STORED_CREDENTIALS: Selection = { kind: SECRET, fieldSelector: `metadata.name=${SECRET_NAME}` };

const SNAPSHOT_FILE = 'snapshot.json';
const MODULES_FILE = 'modules.br';
const CREDENTIALS_FILE = 'credentials.json';
const MAX_MODULE_BYTES = 256 * MIB;
const UNNAMED = '(unnamed)';

const strings = z.array(z.string());
const identity = { name: z.string().min(1), generation: z.int().optional() };

// Pods of the last release refuse a snapshot with a field that they do not know. So a new field is optional here, and is
// rendered only for a resource that uses it.
const upstream = z.strictObject({
  ...identity,
  description: z.string().optional(),
  endpoint: z.strictObject({ transport: z.enum(['http', 'sse']), url: httpUrl }),
  headers: z.record(headerName, headerValue),
  fromCaller: z.record(callerHeaderName, callerSource).optional(),
  tokenExchange: z.literal(true).optional(),
  perUser: z.strictObject({ clientId: z.string().optional(), scopes: strings }).optional(),
  caBundle: z.string().optional(),
  timeoutMs: z.int().positive().optional(),
  tools: z
    .array(
      z.strictObject({
        match: strings,
        readOnly: z.boolean().optional(),
        labels: strings.optional(),
        labelsExpireMs: z.int().positive().optional(),
      }),
    )
    .optional(),
  pinned: z.record(z.string(), z.string()).optional(),
  parallelWrites: z.boolean().optional(),
  codeMode: z.strictObject({ enabled: z.boolean(), blockedTools: strings }),
  needsCredential: z.boolean(),
  open: z.literal(false),
  unavailable: z.string().optional(),
  denied: z.string().optional(),
});

const limits = z.strictObject({
  memoryMb: z.int().min(MIN_MEMORY_MB).max(LIMIT_CEILINGS.memoryMb).optional(),
  timeoutMs: z.int().min(1).max(LIMIT_CEILINGS.timeoutMs).optional(),
  maxToolCalls: z.int().min(0).max(LIMIT_CEILINGS.maxToolCalls).optional(),
  maxOutputKb: z.int().min(1).max(LIMIT_CEILINGS.maxOutputKb).optional(),
});

const policy = z.strictObject({
  ...identity,
  subjects: strings,
  upstreams: strings,
  mode: z.literal('audit').optional(),
  hasSelectors: z.literal(true).optional(),
  allow: strings.optional(),
  deny: strings,
  resources: strings.optional(),
  prompts: strings.optional(),
  approval: z.strictObject({ tools: strings, approvers: strings.min(1), expiresMs: z.int().positive() }).optional(),
  quotas: z.array(z.strictObject({ tools: strings, max: z.int().positive(), perMs: z.int().positive() })).optional(),
  mask: z
    .array(z.strictObject({ tools: strings, detect: z.array(z.enum(DETECTORS)), fields: strings, patterns: strings }))
    .optional(),
  limits,
  rego: z
    .strictObject({
      module: z.string(),
      hasAllow: z.boolean(),
      reads: strings.optional(),
      hasAsk: z.literal(true).optional(),
      data: z.string().optional(),
      uses: z.array(z.enum(OPTIONAL_INPUTS)).optional(),
    })
    .optional(),
  invalid: z.string().optional(),
});

/** Entries are checked one by one, so that one which this release cannot read costs only what it covers. */
const entry = z
  .looseObject({ name: identity.name.catch(UNNAMED), generation: identity.generation.catch(undefined) })
  .catch({ name: UNNAMED });

type Entry = z.output<typeof entry>;

/** As much as can be read of any policy. In doubt, it covers everything. */
const policyOutline = z.object({
  subjects: strings.min(1).catch(['*']),
  upstreams: strings.min(1).catch(['*']),
  mode: policy.shape.mode.catch(undefined),
  limits: z.object(limits.shape).catch({}),
});

const upstreamOutline = z.object({ codeMode: z.object({ enabled: z.boolean() }).catch({ enabled: false }) });

const version = z.literal(1, 'is not 1, so another release of the operator wrote this');

const storedSnapshot = z.strictObject({
  version,
  revision: z.string(),
  upstreams: z.array(entry),
  policies: z.array(entry),
  /** In the order of the compressed stream. */
  modules: z.array(z.strictObject({ name: z.string(), bytes: z.int().positive() })),
});

const boundSecret = z.strictObject({ value: z.string().regex(/^[\t -~]*$/), origins: strings });
const boundPem = boundSecret.extend({ value: z.string() });

const tokenClient = z.strictObject({
  tokenUrl: httpUrl,
  clientId: z.string(),
  clientSecret: boundSecret,
  scopes: strings,
  audience: z.string().optional(),
  resource: z.string().optional(),
});

const credential = z.strictObject({
  headers: z.record(headerName, boundSecret),
  oauth: tokenClient.optional(),
  exchange: tokenClient.extend({ profile: z.enum(['rfc8693', 'entra']) }).optional(),
  clientSecret: boundSecret.optional(),
  tls: z
    .strictObject({ ca: boundPem.optional(), client: z.strictObject({ cert: z.string(), key: boundPem }).optional() })
    .optional(),
});

const storedCredentials = z.strictObject({ version, upstreams: z.record(z.string(), z.unknown()) });

/** `binaryData` and the Secret's `data` are base64, as the API takes them. */
export interface StoredConfig {
  configMap: { data: Record<string, string>; binaryData: Record<string, string> };
  secret: { data: Record<string, string> };
}

/** Equal configurations give equal bytes. */
export function encodeConfig({ snapshot, credentials }: Config): StoredConfig {
  const names = Object.keys(snapshot.modules).sort();
  const modules = names.map((name) => ({ name, bytes: snapshot.modules[name]!.length }));
  const packed = compress(Buffer.concat(names.map((name) => snapshot.modules[name]!)));
  const secret = Buffer.from(canonicalJson({ version: 1, upstreams: credentials }));
  return {
    configMap: {
      data: { [SNAPSHOT_FILE]: canonicalJson({ ...snapshot, modules }) },
      binaryData: { [MODULES_FILE]: packed.toString('base64') },
    },
    secret: { data: { [CREDENTIALS_FILE]: secret.toString('base64') } },
  };
}

/** Modules are nearly all the same bytes, which one stream with the widest window stores once. */
function compress(bytes: Buffer): Buffer {
  const params = {
    [constants.BROTLI_PARAM_QUALITY]: 4,
    [constants.BROTLI_PARAM_LGWIN]: 24,
    [constants.BROTLI_PARAM_SIZE_HINT]: bytes.length,
  };
  return brotliCompressSync(bytes, { params });
}

/** `files` is the ConfigMap's content by key. Throws if the fault is not within one upstream or policy. */
export function decodeSnapshot(files: Record<string, Buffer>): Snapshot {
  const stored = read(files, SNAPSHOT_FILE, storedSnapshot);
  const modules = unpack(files[MODULES_FILE], stored.modules);
  return {
    version: 1,
    // It is worked out again, so that an edited snapshot cannot pass for the one it was. It names what is stored, read
    // or not, so the operator sees that this pod is up to date, and reports what it cannot use.
    revision: revisionOf(stored.upstreams, stored.policies),
    upstreams: stored.upstreams.map(upstreamIn),
    policies: stored.policies.map((one) => policyIn(one, modules)),
    modules,
  };
}

/** One that cannot be read keeps only its name, and is never dialled. */
function upstreamIn(stored: Entry): UpstreamConfig {
  const checked = check(upstream, stored);
  if ('value' in checked) return checked.value;
  return {
    name: stored.name,
    generation: stored.generation,
    endpoint: { transport: 'http', url: '' },
    headers: {},
    codeMode: { ...upstreamOutline.parse(stored).codeMode, blockedTools: [] },
    needsCredential: false,
    open: false,
    unavailable: unreadable('it', checked.problems),
  };
}

/** One that cannot be read may hold a restriction, so it denies all that it covers. */
function policyIn(stored: Entry, modules: Snapshot['modules']): PolicyConfig {
  const { name, generation } = stored;
  const denying = (invalid: string): PolicyConfig => ({
    name,
    generation,
    ...policyOutline.parse(stored),
    deny: [],
    invalid,
  });
  const checked = check(policy, stored);
  if ('problems' in checked) return denying(unreadable('it', checked.problems));
  const { rego } = checked.value;
  const isWhole = !rego || [rego.module, rego.data ?? rego.module].every((module) => Object.hasOwn(modules, module));
  return isWhole ? checked.value : denying(`${MODULES_FILE} lacks its Rego`);
}

/**
 * `files` is the Secret's content by key. Throws if the fault is not within one credential, and otherwise tells
 * `onUnreadable` and leaves that one out. No message quotes a value.
 */
export function decodeCredentials(
  files: Record<string, Buffer>,
  onUnreadable?: (upstream: string, cause: string) => void,
): Credentials {
  const entries = Object.entries(read(files, CREDENTIALS_FILE, storedCredentials).upstreams).flatMap(
    ([name, stored]) => {
      const checked = check(credential, stored);
      if ('value' in checked) return [[name, checked.value] as const];
      onUnreadable?.(name, unreadable('its credential', checked.problems));
      return [];
    },
  );
  return Object.fromEntries(entries);
}

function unreadable(what: string, problems: Problem[]): string {
  return `this pod cannot read ${what}, and may be older than the operator (${describeProblems(problems)})`;
}

function read<T>(files: Record<string, Buffer>, file: string, schema: z.ZodType<T>): T {
  if (!files[file]) throw new Error(`${file} is missing`);
  let json: unknown;
  try {
    json = JSON.parse(files[file].toString());
  } catch {
    // The parser's own message quotes the text.
    throw new Error(`${file} is not JSON`);
  }
  const checked = check(schema, json);
  if ('problems' in checked) throw new Error(`${file} is not valid: ${describeProblems(checked.problems)}`);
  return checked.value;
}

function unpack(packed: Buffer | undefined, index: Array<{ name: string; bytes: number }>): Snapshot['modules'] {
  if (index.length === 0) return {};
  if (!packed) throw new Error(`${MODULES_FILE} is missing`);
  const total = index.reduce((sum, { bytes }) => sum + bytes, 0);
  if (total > MAX_MODULE_BYTES)
    throw new Error(`${MODULES_FILE} holds more than ${MAX_MODULE_BYTES / MIB} MiB of Rego`);

  // In shared memory, every worker thread reads the same copy.
  const all = new Uint8Array(new SharedArrayBuffer(total));
  try {
    all.set(brotliDecompressSync(packed, { maxOutputLength: total }));
  } catch (cause) {
    throw new Error(`${MODULES_FILE} does not match ${SNAPSHOT_FILE}`, { cause });
  }
  let offset = 0;
  return Object.fromEntries(
    index.map(({ name, bytes }) => {
      const wasm = all.subarray(offset, (offset += bytes));
      if (digest(wasm) !== name) throw new Error(`${MODULES_FILE} does not match ${SNAPSHOT_FILE}`);
      return [name, wasm];
    }),
  );
}
