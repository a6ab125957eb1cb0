import { once } from 'node:events';
import { createServer } from 'node:http';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { pino } from 'pino';
import { createAuthenticator } from '#runtime/auth/authenticator';

/** An authenticator, with `check(token)` and the lines that it has logged. */
export async function authenticator(t, options) {
  const logs = [];
  const log = pino({}, { write: (line) => logs.push(line) });
  const auth = await createAuthenticator({ serviceAccountAuth: false, env: {}, ...options }, log);
  t.after(() => auth.stop());
  return { ...auth, logs, check: (token): any => auth.authenticate(`Bearer ${token}`) };
}

export async function signingKey(kid, alg = 'ES256') {
  const { privateKey, publicKey } = await generateKeyPair(alg);
  return { kid, alg, privateKey, jwk: { ...(await exportJWK(publicKey)), kid } };
}

/** An OIDC issuer on loopback. Tests change its `keys`, `document` and `down`. */
export async function startIssuer(t, alg = 'ES256') {
  const server = createServer((request, response) => {
    issuer.requests++;
    const body = {
      '/.well-known/openid-configuration': issuer.document,
      '/keys': { keys: issuer.keys.map((key) => key.jwk) },
    }[request.url];
    response
      .writeHead(issuer.down ? 500 : body ? 200 : 404, { 'content-type': 'application/json' })
      .end(JSON.stringify(body));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.after(() => server.close());
  const url = `http://127.0.0.1:${(server.address() as any).port}`;

  const issuer = {
    url,
    options: { oidcIssuer: url, oidcAudience: 'codemode-test' },
    document: { issuer: url, jwks_uri: `${url}/keys` },
    keys: [await signingKey('first', alg)],
    down: false,
    requests: 0,
    token: (claims = {}, key: any = issuer.keys[0]) =>
      new SignJWT({ iss: url, aud: 'codemode-test', sub: 'ada', exp: Math.floor(Date.now() / 1000) + 600, ...claims })
        .setProtectedHeader({ alg: key.alg, kid: key.kid })
        .sign(key.privateKey),
  };
  return issuer;
}
