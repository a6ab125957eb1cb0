/** The schemas of the fields that name tools, and of those that say what a call is subject to. */
import { z } from 'zod';
import { DURATION, parseDuration } from '../base/duration.ts';
import { DETECTORS } from './snapshot.ts';
import { isSelector } from './tool-patterns.ts';

const LABEL_NAME = /^[A-Za-z0-9][-\w.]*$/;
const SELECTOR = /^(is:(read|write)|label:[A-Za-z0-9*][-\w.*]*)$/;
const APPROVER = /^(\*|self|client|(system:serviceaccount|key|user|group):\S(.*\S)?)$/;

const NOT_A_DURATION = 'must be a duration in s, m or h, such as 30s or 24h';

export function duration(least: string, most: string): z.ZodString {
  const [leastMs, mostMs] = [parseDuration(least)!, parseDuration(most)!];
  return z
    .string(NOT_A_DURATION)
    .max(32)
    .regex(DURATION, NOT_A_DURATION)
    .refine((text) => {
      const ms = parseDuration(text) ?? leastMs;
      return ms >= leastMs && ms <= mostMs;
    }, `must be from ${least} to ${most}`);
}

// A forgotten comma or a wrong indent runs two names into one, which would deny neither.
const onePattern = z.string().regex(/^[^\s,]+$/, 'must be one tool name or pattern; write * for a space or comma');

export const toolNames = z.array(
  onePattern.refine((pattern) => !isSelector(pattern), 'must be a name or pattern; only a policy takes is: and label:'),
);

export const toolPatterns = z.array(
  onePattern.refine(
    (pattern) => !isSelector(pattern) || SELECTOR.test(pattern),
    'must be is:read, is:write or label:NAME, if it starts like one',
  ),
);

const labelName = z.string().max(63).regex(LABEL_NAME, 'must be letters, digits, "-", "_" and "."');

export const toolRule = z
  .strictObject({
    match: toolNames.min(1).describe('Patterns of the tools it applies to. One that matches none is logged.'),
    readOnly: z
      .boolean()
      .optional()
      .describe("Whether they only read. It takes the place of the server's `readOnlyHint`."),
    labels: z
      .array(labelName)
      .min(1)
      .max(16)
      .optional()
      .describe('Labels for these tools. A caller who has had a reply from one carries its labels from then on.'),
    labelsExpire: duration('1s', '8760h')
      .optional()
      .describe(
        'How long a caller carries these labels after the last such reply. By default, until they are cleared.',
      ),
  })
  .refine(({ readOnly, labels }) => readOnly !== undefined || labels, 'needs readOnly, labels or both')
  .refine(({ labels, labelsExpire }) => labels ?? !labelsExpire, { path: ['labelsExpire'], error: 'needs labels' });

export const approval = z.strictObject({
  tools: toolPatterns.optional().describe('The tools whose calls need approval. An `ask` rule in Rego can add others.'),
  approvers: z
    .array(
      z
        .string()
        .regex(
          APPROVER,
          'must be self, client, "*", system:serviceaccount:NAMESPACE:NAME, key:NAME, user:SUB or group:NAME',
        ),
    )
    .min(1)
    .optional()
    .describe(
      'Who may decide: subjects and groups, `self` for the caller in person, or `client` for an answer to a prompt in ' +
        'the MCP client. By default, `self`.',
    ),
  expires: duration('1s', '720h').optional().describe('How long a request can be decided and used. By default, `24h`.'),
});

export const quota = z.strictObject({
  tools: toolPatterns
    .min(1)
    .describe(
      'The tools whose calls count, on all the upstreams that the policy covers. A call counts in all ' +
        'matching quotas or in none, after any approval and just before it is sent. The count is taken back ' +
        'only if the call was certainly not sent. A read in a rehearsal counts, and counts again in the real ' +
        'run.',
    ),
  max: z
    .int()
    .min(1)
    .max(100_000)
    .describe(
      'The most calls that one caller may make. Changing it keeps the count, while changing `tools`, `per` ' +
        "or the policy's name starts a new one.",
    ),
  per: duration('1s', '744h').describe('The length of the window, such as `1h`. The limit holds in any such window.'),
});

const regularExpression = z
  .string()
  .min(1)
  .max(1024)
  .superRefine((source, context) => {
    try {
      RegExp(source, 'u');
    } catch (error) {
      const cause = (error as Error).message.split(': ').at(-1)!;
      context.addIssue({ code: 'custom', message: `must be a JavaScript regular expression (${cause})` });
    }
  });

export const mask = z
  .strictObject({
    tools: toolPatterns
      .min(1)
      .describe(
        'The tools whose replies are masked. `*` also covers resources and prompts. Masks cover text, JSON ' +
          'inside text, structured content, errors and progress. They see through JSON, URL and HTML escapes, ' +
          'and strings that are wholly base64. A masked number becomes a string, so the proxy lists no output ' +
          'schema for a masked tool. A caller with a mask is not told why a server is unavailable, since that ' +
          'may quote the server.',
      ),
    detect: z
      .array(z.enum(DETECTORS))
      .optional()
      .describe(
        'The kinds of value to find anywhere. A card is 13 to 19 digits, whole or in groups, with a valid prefix and checksum. About one in ten IDs of that form also passes.',
      ),
    fields: z
      .array(z.string().min(1).max(256))
      .max(256)
      .optional()
      .describe(
        'The keys whose whole values are masked, in JSON at any depth and in text such as `ssn: 1`, `ssn=1`, YAML or ' +
          'XML, also where that is source code or a schema. Case, `_`, `-` and spaces do not count, nor does the ' +
          '`user.` of `user.ssn`, but `user_ssn` is another name. Also masked are a column with such a heading, in CSV, ' +
          'Markdown, HTML, text aligned with two spaces or rows that are lists, and a value that follows such a name, ' +
          'as in `{"name": "ssn", "value": 1}`. Where a layout is in doubt more is masked, but plain words are left ' +
          'below a heading that could be an ordinary cell. ' +
          'Other layouts are not read, such as SQL dumps, lists of columns and a heading in another content block.',
      ),
    patterns: z
      .array(regularExpression)
      .max(64)
      .optional()
      .describe(
        'JavaScript regular expressions whose matches are masked. In JSON they see each key, string and number alone. They get 2 s, and 1 s more for each MiB.',
      ),
  })
  .refine(
    ({ detect = [], fields = [], patterns = [] }) => detect.length + fields.length + patterns.length > 0,
    'needs something in detect, fields or patterns',
  );
