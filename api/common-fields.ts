/** The schemas of the fields that both kinds have. */
import { z } from 'zod';
import { LIMIT_CEILINGS } from './limits.ts';
import { duration } from './policy-fields.ts';

const RESOURCE_NAME = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;

export const resourceName = z
  .string()
  .max(253)
  .regex(RESOURCE_NAME, 'must be lower-case letters, digits, "-" and ".", with a letter or digit at each end');

export const timeout = duration('1ms', `${LIMIT_CEILINGS.timeoutMs / 60_000}m`);

export const sharedNamespaces = z
  .array(
    z
      .string()
      .max(63)
      .regex(/^[-a-z0-9*]+$/, 'must be the name of a namespace, or a pattern'),
  )
  .max(1024);

export const namespaces = sharedNamespaces
  .optional()
  .describe("Patterns of the namespaces to share it with. It works only in the operator's namespace.");
