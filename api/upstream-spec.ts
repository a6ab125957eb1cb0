/** The schema of an McpUpstream's `spec`. */
import { z } from 'zod';
import { namespaces, resourceName, timeout } from './common-fields.ts';
import { canNameCaller, isRefusedHeader } from './headers.ts';
import { toolNames, toolRule } from './policy-fields.ts';

const HTTP_URL = /^https?:\/\/[^\s/?#@]+([/?][^\s#]*)?$/;

export const httpUrl = z
  .string()
  .max(8192)
  .refine((url) => URL.canParse(url), { error: 'must be an http or https URL', abort: true })
  .regex(HTTP_URL, 'must be an http or https URL, without a user, password or fragment');

export const headerName = z
  .string()
  .max(256)
  .regex(/^[-!#$%&'*+.^_`|~0-9A-Za-z]+$/, 'must be an HTTP header name')
  .refine((name) => !isRefusedHeader(name), 'is a header that codemode sets itself');

export const callerHeaderName = headerName.refine(canNameCaller, 'cannot be set from the caller');

export const callerSource = z
  .string()
  .max(256)
  .regex(/^(subject|groups|claims\.[^\s.](\S*[^\s.])?)$/, 'must be subject, groups or claims.NAME');

export const headerValue = z
  .string()
  .max(16_384)
  .regex(/^[\t -~]*$/, 'must be one line of ASCII text');

const secretKeyRef = z.strictObject({
  name: resourceName.describe('The name of a Secret in the same namespace.'),
  key: z.string().min(1).max(253).describe('The key in that Secret.'),
});

/** The arguments of a `refine` that an object has exactly one of these fields. */
function oneOf(...fields: string[]): [(object: Record<string, unknown>) => boolean, string] {
  return [(object) => fields.filter((field) => object[field] !== undefined).length === 1, needsOneOf(fields)];
}

export function needsOneOf(fields: string[]): string {
  return `needs one of ${fields.slice(0, -1).join(', ')} and ${fields.at(-1)}`;
}

const header = z
  .strictObject({
    name: headerName.describe('The name of the header.'),
    value: headerValue
      .optional()
      .describe(
        'Its value, if that is not secret. The value of `Authorization` or `Cookie` is kept with the ' +
          'credentials all the same.',
      ),
    secretKeyRef: secretKeyRef.optional().describe("The Secret's entry with its value."),
    fromCaller: callerSource
      .optional()
      .describe(
        "Sends the caller's `subject`, its `groups`, or `claims.NAME` from its token. A list is joined with " +
          'commas. In each item, `%`, `,`, spaces at either end and anything but printable ASCII are ' +
          'percent-encoded.',
      ),
  })
  .refine(...oneOf('value', 'secretKeyRef', 'fromCaller'))
  .refine(({ name, fromCaller }) => !fromCaller || canNameCaller(name), {
    path: ['name'],
    error: 'cannot be set from the caller',
  });

const scopes = z.array(z.string().min(1)).default([]);

const tokenClient = {
  tokenUrl: httpUrl.describe("The token endpoint. The Secret must allow its origin as well as the upstream's."),
  clientId: z.string().min(1).describe('The OAuth client ID.'),
  secretKeyRef: secretKeyRef.describe("The Secret's entry with the client secret."),
  scopes: scopes.describe('The scopes to ask for.'),
  audience: z.string().min(1).max(2048).optional().describe('Sent as `audience`, for an issuer that needs one.'),
};

const resource = z.string().max(2048).optional();

const tokenExchange = z
  .strictObject({
    ...tokenClient,
    resource: resource.describe(
      'Sent as `resource`; `""` sends none. By default it is `url`, unless `audience` is set.',
    ),
    profile: z
      .enum(['rfc8693', 'entra'])
      .default('rfc8693')
      .describe("`entra` is Microsoft's on-behalf-of flow. It asks for `scopes`, or else for `AUDIENCE/.default`."),
  })
  .refine(({ profile, scopes, audience }) => profile !== 'entra' || scopes.length > 0 || audience !== undefined, {
    path: ['scopes'],
    error: 'is needed with the profile entra, unless audience is set',
  });

const perUser = z
  .strictObject({
    clientId: z
      .string()
      .min(1)
      .optional()
      .describe(
        'A client that you have registered, with the redirect URI ' +
          'PUBLIC_URL/console/connections/NAME/callback. By default codemode uses a client metadata document if ' +
          'the issuer takes one and the console has an https URL, and otherwise registers a client.',
      ),
    secretKeyRef: secretKeyRef
      .optional()
      .describe(
        "The Secret's entry with that client's secret. The Secret must allow the origins of the upstream and of its issuer.",
      ),
    scopes: scopes.describe(
      'The scopes to ask for, and the most that is ever asked for. Users connect again if you add one. By ' +
        'default, those that the server names, and any that it asks for later with a 403. If it asks for a ' +
        'scope outside this list, or one that the user was already asked for, the call fails with ' +
        '`upstream_unavailable`.',
    ),
  })
  .refine(({ clientId, secretKeyRef }) => clientId !== undefined || !secretKeyRef, {
    path: ['clientId'],
    error: 'is needed with secretKeyRef',
  });

const auth = z
  .strictObject({
    bearer: z
      .strictObject({
        secretKeyRef: secretKeyRef.describe(
          "The Secret's entry with the token, which is one line of ASCII. White space around it is dropped.",
        ),
      })
      .optional()
      .describe('A fixed token, sent as `Authorization: Bearer`.'),
    clientCredentials: z
      .strictObject({
        ...tokenClient,
        resource: resource.describe(
          'Sent as `resource`; `""` sends none. By default it is `url`, unless the issuer refuses that.',
        ),
      })
      .optional()
      .describe(
        'Tokens from the OAuth client credentials grant, renewed after four fifths of their life or after a ' +
          '401. The secret goes in a Basic header, or in the body if the issuer refuses that. A token request ' +
          'may take 10 s and return 256 KiB.',
      ),
    tokenExchange: tokenExchange
      .optional()
      .describe(
        "Each caller's own token is exchanged for one that the server takes. The new token stays in memory " +
          "until it or the caller's expires. A resumed script uses the token of the request that resumed it.",
      ),
    perUser: perUser
      .optional()
      .describe(
        'Each user connects an account of their own, in the console. It needs a store. The issuer is found ' +
          "from the server's 401, and the sign-in uses PKCE, `resource` and the `iss` check. One replica " +
          'refreshes a token while the others wait, for up to 60 s. A grant is deleted when the issuer ends it ' +
          'or a year after its last refresh, but never because the issuer is down or refuses in another way.',
      ),
  })
  .refine(...oneOf('bearer', 'clientCredentials', 'tokenExchange', 'perUser'));

const pinned = z.record(
  z.string(),
  z.string().regex(/^sha256:[0-9a-f]{64}$/, 'must be a digest from `codemode pin`'),
  'must map tools to the digests from `codemode pin`, or be {} to hide every tool',
);

const tls = z.strictObject({
  clientCertSecretRef: secretKeyRef
    .pick({ name: true })
    .optional()
    .describe(
      'A Secret with a client certificate and any intermediates in `tls.crt`, and its unencrypted key in ' +
        '`tls.key`. The token endpoint sees it only if the Secret allows that origin. Some servers refuse a ' +
        'certificate by hanging up. Over TLS 1.3 the request has been sent by then, so the error says that ' +
        'the call may have run.',
    ),
  caSecretKeyRef: secretKeyRef
    .optional()
    .describe(
      "A Secret's entry with more authorities like those of `caBundle`. Both replace the usual authorities " +
        'for the upstream, and are added to them for its token endpoint.',
    ),
});

export const upstreamSpec = z
  .strictObject({
    url: httpUrl.describe("The server's MCP endpoint."),
    transport: z
      .enum(['http', 'sse'])
      .default('http')
      .describe('`http` is Streamable HTTP; `sse` is the older transport.'),
    description: z.string().max(4096).optional().describe('What the server is for. Models read this.'),
    auth: auth.optional().describe('One way to authenticate to the server.'),
    headers: z
      .array(header)
      .max(64)
      .default([])
      .describe('Headers to send with every request, each with one source for its value.'),
    caBundle: z
      .string()
      .regex(/-----BEGIN CERTIFICATE-----/, 'must be PEM text, not base64')
      .refine((pem) => !pem.includes('PRIVATE KEY-----'), 'must not hold a private key')
      .optional()
      .describe("The authorities to trust for the server's certificate, as PEM. An intermediate needs no root."),
    tls: tls.optional().describe('Certificates from Secrets, for an https `url`.'),
    timeout: timeout
      .optional()
      .describe('The longest that one call may take. By default, what the execution has left.'),
    tools: z
      .array(toolRule)
      .max(256)
      .optional()
      .describe(
        'Says which tools only read, and labels them. Where several entries match a tool, the labels add up and the last `readOnly` holds.',
      ),
    pinned: pinned
      .optional()
      .describe(
        'The digest of each tool, from `codemode pin`. When it is set, a new or changed tool is hidden, so `{}` hides all.',
      ),
    parallelWrites: z
      .boolean()
      .optional()
      .describe(
        "With `false`, one execution's writes go one at a time, in order. Unless it is set, that holds only for stdio servers.",
      ),
    suspend: z.boolean().default(false).describe('Disconnects from the server. Calls to it fail until this is unset.'),
    requiredPolicies: z
      .array(z.string().min(1))
      .default([])
      .describe('Policies that must exist, be enforced and cover this upstream. Otherwise every call is denied.'),
    codeMode: z
      .strictObject({
        enabled: z.boolean().default(true).describe('Whether scripts and search see this server.'),
        blockedTools: toolNames.default([]).describe('Patterns of the tools that scripts and search do not see.'),
      })
      .default({ enabled: true, blockedTools: [] })
      .describe('What scripts see. It does not affect the plain proxy.'),
    namespaces,
  })
  .refine(({ url, tls }) => !tls || url.startsWith('https:'), { path: ['tls'], error: 'needs an https url' })
  .superRefine(({ auth, headers }, context) => {
    const seen = new Set(auth ? ['authorization'] : []);
    for (const [index, { name }] of headers.entries()) {
      const path = ['headers', index, 'name'];
      if (seen.has(name.toLowerCase())) context.addIssue({ code: 'custom', path, message: 'is already set' });
      seen.add(name.toLowerCase());
    }
  })
  .describe('Where the server is, and how to use it.');

export type UpstreamSpec = z.output<typeof upstreamSpec>;
export type SecretKeyRef = z.output<typeof secretKeyRef>;
