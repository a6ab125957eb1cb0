import { unescape } from 'node:querystring';

/** The `Authorization` value for a URL's user and password, if it has any. A `%` that starts no escape stays as it is. */
export function basicAuthorizationOf({ username, password }: URL): string | undefined {
  if (!username && !password) return undefined;
  return `Basic ${Buffer.from(unescape(`${username}:${password}`)).toString('base64')}`;
}
