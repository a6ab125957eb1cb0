/** The schema of a CodeModePolicy's `spec`. */
import { z } from 'zod';
import { SUBJECT, SUBJECT_FORMS } from './caller.ts';
import { namespaces, resourceName, timeout } from './common-fields.ts';
import { LIMIT_CEILINGS, MIN_MEMORY_MB } from './limits.ts';
import { approval, mask, quota, toolPatterns } from './policy-fields.ts';

const UPSTREAM_PATTERN = /^\S(.*\S)?$/;

const dataSource = z.strictObject({
  name: z
    .string()
    .max(63)
    .regex(/^[A-Za-z_]\w*$/, 'must be letters, digits and "_", and not start with a digit')
    .refine((name) => name !== 'mcp' && name !== 'codemode', 'is the name of a package')
    .describe('Rego reads the value as `data.NAME`.'),
  configMapKeyRef: z
    .strictObject({
      name: resourceName.describe('The name of a ConfigMap in the same namespace.'),
      key: z.string().min(1).max(253).describe('The key in that ConfigMap.'),
    })
    .describe(
      'An entry with one YAML or JSON value, in a ConfigMap with the label `codemode.dev/data: "true"`. It is copied into `codemode-config`, so keep secrets out of it.',
    ),
});

/** Whom and what a policy covers. An invalid policy is still read this far. */
export const policyScope = z.object({
  subjects: z
    .array(z.string().regex(SUBJECT, SUBJECT_FORMS))
    .min(1)
    .describe(
      'The callers it covers: `system:serviceaccount:NAMESPACE:NAME`, `key:NAME`, `user:SUB`, `group:NAME` or ' +
        '`anonymous`. `*` alone means every caller, including `anonymous`.',
    ),
  upstreams: z
    .array(z.string().regex(UPSTREAM_PATTERN, 'must be the name of an upstream, or a pattern'))
    .min(1)
    .describe('Patterns of the upstreams it covers.'),
});

export const policySpec = z
  .strictObject({
    ...policyScope.shape,
    mode: z
      .enum(['enforce', 'audit'])
      .optional()
      .describe(
        'With `audit`, it grants nothing and stops nothing, and what it would have stopped is recorded. By default, `enforce`.',
      ),
    allow: toolPatterns
      .optional()
      .describe('The tools it grants, as patterns such as `get_*`, or as `is:read`, `is:write` or `label:NAME`.'),
    deny: toolPatterns
      .default([])
      .describe('The tools it rules out, whatever any policy grants. `*` also rules out all resources and prompts.'),
    resources: z
      .array(z.string().min(1))
      .optional()
      .describe('The resources it grants, by URI, such as `docs://*`. `allow` does not grant them.'),
    prompts: z
      .array(z.string().min(1))
      .optional()
      .describe('Patterns of the prompts it grants. `allow` does not grant them.'),
    approval: approval.optional().describe('Calls that a person must approve. It needs a store.'),
    quotas: z.array(quota).max(64).optional().describe('How often each caller may call some tools. They need a store.'),
    mask: z.array(mask).max(64).optional().describe('Values that are replaced in replies before a caller sees them.'),
    limits: z
      .strictObject({
        memoryMb: z.int().min(MIN_MEMORY_MB).max(LIMIT_CEILINGS.memoryMb).optional().describe('Memory, in MiB.'),
        timeout: timeout.optional().describe('Time, up to `10m`.'),
        maxToolCalls: z.int().min(0).max(LIMIT_CEILINGS.maxToolCalls).optional().describe('Tool calls.'),
        maxOutputKb: z.int().min(1).max(LIMIT_CEILINGS.maxOutputKb).optional().describe('Text returned, in KiB.'),
      })
      .optional()
      .describe(
        "What one execution may use, in place of the defaults. Each is also the most that a caller can ask for. The lowest among a caller's policies holds, whichever upstreams they name.",
      ),
    rego: z
      .string()
      .max(262_144)
      .optional()
      .describe(
        'A Rego module in package `mcp.tools`, with any of the rules `allow`, `deny` and `ask`. It judges each call.',
      ),
    namespaces,
    dataFrom: z
      .array(dataSource)
      .max(16)
      .refine((sources) => new Set(sources.map(({ name }) => name)).size === sources.length, 'has a name twice')
      .optional()
      .describe(
        'Up to 1 MiB of data for the Rego. An edit applies at once. While any of it cannot be read, the policy is invalid.',
      ),
  })
  .refine(({ dataFrom, rego }) => !dataFrom?.length || rego !== undefined, { path: ['dataFrom'], error: 'needs rego' })
  .describe('Who may call what.');

export type PolicySpec = z.output<typeof policySpec>;
