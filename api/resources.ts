/** The two kinds, written once: validation, types, CRDs and the field reference all come from here. */
import { z } from 'zod';
import { resourceName } from './common-fields.ts';
import { policySpec } from './policy-spec.ts';
import { upstreamSpec } from './upstream-spec.ts';

export const GROUP = 'codemode.dev';
export const VERSION = 'v1alpha1';
export const API_VERSION = `${GROUP}/${VERSION}`;

// A status is never input, so one written by another version must not make a resource invalid.
const envelope = {
  apiVersion: z.literal(API_VERSION),
  metadata: z.object({ name: resourceName }),
  status: z.unknown().optional(),
};

export const mcpUpstream = z
  .strictObject({ ...envelope, kind: z.literal('McpUpstream'), spec: upstreamSpec })
  .describe('An MCP server whose tools scripts may call, under the name of this resource.');

export const codeModePolicy = z
  .strictObject({ ...envelope, kind: z.literal('CodeModePolicy'), spec: policySpec })
  .describe('Says which callers may call which tools, with which arguments and within which limits.');
