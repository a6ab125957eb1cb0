import { hash } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, type Logger } from '../../api/log.ts';
import type { Caller } from '../caller.ts';

const VISIBLE_ASCII = /^[!-~]+$/;

/** Tokens are looked up by this, so the time that a lookup takes says nothing about how near a guess was. */
export function digestOf(token: string): string {
  return hash('sha256', token, 'base64');
}

interface Keys {
  callers: Map<string, Caller>;
  problems: string[];
}

function readKey(path: string): string | undefined {
  if (!statSync(path).isFile()) return undefined;
  const key = readFileSync(path, 'utf8').trim();
  if (key === '') throw new Error('the file is empty');
  if (!VISIBLE_ASCII.test(key)) throw new Error('a key is one line of ASCII with no spaces');
  return key;
}

/** A file that cannot be used is left out, so that it never holds up the revocation of another. */
function readKeys(folder: string): Keys {
  const keys: Keys = { callers: new Map(), problems: [] };
  const owners = new Map<string, string>();
  // The kubelet keeps its own bookkeeping under names that start with a dot.
  for (const name of readdirSync(folder).filter((entry) => !entry.startsWith('.'))) {
    try {
      const key = readKey(join(folder, name));
      if (key === undefined) continue;
      const digest = digestOf(key);
      if (owners.has(digest)) {
        keys.callers.delete(digest);
        throw new Error(`${owners.get(digest)} holds the same key, so neither is accepted`);
      }
      owners.set(digest, name);
      keys.callers.set(digest, { subject: `key:${name}`, groups: [], claims: {} });
    } catch (error) {
      keys.problems.push(`API key ${join(folder, name)}: ${messageOf(error)}`);
    }
  }
  return keys;
}

function loadKeys(folder: string): Keys {
  try {
    return readKeys(folder);
  } catch (error) {
    return { callers: new Map(), problems: [`Cannot read the folder of API keys: ${messageOf(error)}`] };
  }
}

export interface ApiKeys {
  find(digest: string): Caller | undefined;
  stop(): void;
}

/** Follows a folder with a file for each key. Throws if a file cannot be used at the start. */
export function watchApiKeys(folder: string, log: Logger): ApiKeys {
  let keys = loadKeys(folder);
  if (keys.problems.length > 0) throw new Error(keys.problems.join('\n'));
  if (keys.callers.size === 0) log.warn({ folder }, 'the folder of API keys is empty');

  const timer = setInterval(() => (keys = loadKeys(folder)), 1000).unref();
  return { find: (digest) => keys.callers.get(digest), stop: () => clearInterval(timer) };
}
