import type { Caller } from '../../api/caller.ts';
import { principalOf, type ForwardedIdentity } from '../../api/principal.ts';
import type { ServerEntry } from './catalog.ts';

/** A server as some of its users have it. All who have the same share one object. */
export interface UserEntry extends ServerEntry {
  /** No entry with other content has it. */
  id: number;
}

/** One caller's entries, and a key that is equal for callers who have the same. */
export interface OwnEntries {
  key: string;
  byAlias: Map<string, UserEntry>;
}

/** What each user has of the servers that act as their caller. */
export class UserEntries {
  readonly #servers = new Map<string, { forwardedIdentity: ForwardedIdentity; byPrincipal: Map<string, UserEntry> }>();
  readonly #holders = new Map<UserEntry, number>();
  /** A script's calls come in runs. */
  #last: { caller: Caller; own: OwnEntries | undefined } | undefined;

  /** The servers that act as their caller. */
  get aliases(): string[] {
    return [...this.#servers.keys()];
  }

  get isEmpty(): boolean {
    return this.#servers.size === 0;
  }

  /** Whether any user still has it. */
  has(entry: ServerEntry): boolean {
    return this.#holders.has(entry as UserEntry);
  }

  /** Without `forwardedIdentity`, the server is gone or is the same for all. */
  declare(alias: string, forwardedIdentity: ForwardedIdentity | undefined): void {
    const byPrincipal = this.#servers.get(alias)?.byPrincipal ?? new Map<string, UserEntry>();
    if (!forwardedIdentity) for (const principal of byPrincipal.keys()) this.set(alias, principal, undefined);
    if (forwardedIdentity) this.#servers.set(alias, { forwardedIdentity, byPrincipal });
    else this.#servers.delete(alias);
    this.#last = undefined;
  }

  /** Gives the entry that this replaces, if no user has that any more. */
  set(alias: string, principal: string, entry: UserEntry | undefined): UserEntry | undefined {
    const byPrincipal = this.#servers.get(alias)?.byPrincipal;
    if (!byPrincipal) return undefined;
    const before = byPrincipal.get(principal);
    this.#last = undefined;
    if (entry) {
      byPrincipal.set(principal, entry);
      this.#holders.set(entry, (this.#holders.get(entry) ?? 0) + 1);
    } else {
      byPrincipal.delete(principal);
    }
    if (!before) return undefined;
    const left = this.#holders.get(before)! - 1;
    if (left > 0) this.#holders.set(before, left);
    else this.#holders.delete(before);
    return left > 0 ? undefined : before;
  }

  /** Undefined if the caller has none. */
  of(caller: Caller): OwnEntries | undefined {
    if (this.#holders.size === 0) return undefined;
    if (this.#last?.caller === caller) return this.#last.own;
    let own: OwnEntries | undefined;
    for (const [alias, { forwardedIdentity, byPrincipal }] of this.#servers) {
      const entry = byPrincipal.size > 0 && byPrincipal.get(principalOf(forwardedIdentity, caller));
      if (!entry) continue;
      own ??= { key: '', byAlias: new Map() };
      own.key += `${entry.id} `;
      own.byAlias.set(alias, entry);
    }
    this.#last = { caller, own };
    return own;
  }
}
