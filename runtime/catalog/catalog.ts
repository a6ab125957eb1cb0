import type { Tool } from '@modelcontextprotocol/client';
import { clip } from '../../base/clip.ts';
import { LRUCache } from 'lru-cache';
import type { Caller } from '../../api/caller.ts';
import type { ErrorCode, Failure } from '../../api/failure.ts';
import { isRead, markedCall } from './effect.ts';
import type { Offering } from '../../api/operations.ts';
import type { ForwardedIdentity } from '../../api/principal.ts';
import { Names } from './names.ts';
import { member, quote } from './syntax.ts';
import { UserEntries, type UserEntry } from './user-entries.ts';

const MAX_VIEWS = 256;
/** These are light, since they share the filtered tools of the view that they were made from. */
const MAX_USER_VIEWS = 4096;
const SUGGESTED_TOOLS = 5;
const SUGGESTED_SERVERS = 10;
const MAX_ECHOED_LENGTH = 128;

/** A view is made at once, and a mask's patterns can only run on a worker. */
const CAUSE_WITHHELD =
  "the cause is withheld, since policy masks this server's text. An administrator finds it in the log";

/** What one caller may know of. */
export interface Visibility {
  /** Equal for callers who see the same. It changes with the revision. */
  key: string;
  server(name: string): boolean;
  /** Without `readOnly`, whether a tool of that name could be seen. */
  tool(server: string, tool: string, readOnly?: boolean): boolean;
  /** Whether any of a server's resources, or of its prompts, are granted. */
  offering?(server: string, offering: Offering): boolean;
  /** Whether a mask hides anything of what a server says. */
  masks?(server: string): boolean;
}

export interface ServerEntry {
  alias: string;
  /** What the server calls itself. */
  name?: string;
  description?: string;
  tools: Tool[];
  /** By tool name, as `codemode pin` prints them. */
  digests?: Pick<Map<string, string>, 'get'>;
  /** What it said that it has beside tools, when it was last connected. */
  offerings?: Offering[];
  /** Why it is not connected. */
  unavailable?: string;
  /** Set if that may quote the server, as with what a program printed before it exited. */
  mayQuote?: true;
  /** Set where that is for want of this user's credential. `url` is where they can connect an account. */
  refusal?: { code: ErrorCode; url?: string };
  /** Set where each user has an entry of their own. This one then has no tools, and is seen until theirs is there. */
  forwardedIdentity?: ForwardedIdentity;
}

export interface ServerTool {
  server: string;
  tool: Tool;
}

type Resolution = ServerTool | { failure: Failure };

/** Every upstream's tools. Callers only ever get a view of it. */
export class Catalog {
  readonly users = new UserEntries();
  readonly #entries = new Map<string, ServerEntry>();
  readonly #views = new Map<string, View>();
  #userViews: LRUCache<string, View> | undefined;

  set(entry: ServerEntry): void {
    this.#entries.set(entry.alias, entry);
    this.#changed(entry.alias, entry.forwardedIdentity);
  }

  delete(alias: string): void {
    this.#entries.delete(alias);
    this.#changed(alias, undefined);
  }

  /** Only the views that have the entry which this retires are made again. */
  setForUser(alias: string, principal: string, entry: UserEntry | undefined): void {
    const unused = this.users.set(alias, principal, entry);
    if (!unused || !this.#userViews) return;
    const stale = [...this.#userViews.keys()].filter((key) => key.includes(` ${unused.id} `));
    for (const key of stale) this.#userViews.delete(key);
  }

  digestOf(server: string, tool: string, caller: Caller): string | undefined {
    const entry = this.#entries.get(server);
    return (entry?.forwardedIdentity ? this.users.of(caller)?.byAlias.get(server) : entry)?.digests?.get(tool);
  }

  /** All that there is, hidden or not. */
  entries(): ServerEntry[] {
    return [...this.#entries.values()];
  }

  /** The same object until the catalogue changes. `servers` narrows it to those, in any spelling. */
  view(visibility: Visibility, servers?: string[], caller?: Caller): View {
    const common = this.#commonView(visibility, servers);
    const own = caller && this.users.of(caller);
    if (!own) return common;
    const key = `${common.serial}: ${own.key}`;
    let view = (this.#userViews ??= new LRUCache({ max: MAX_USER_VIEWS })).get(key);
    if (!view) this.#userViews.set(key, (view = common.with(own.byAlias)));
    return view;
  }

  #changed(alias: string, forwardedIdentity: ForwardedIdentity | undefined): void {
    this.users.declare(alias, forwardedIdentity);
    this.#views.clear();
    this.#userViews?.clear();
  }

  #commonView(visibility: Visibility, servers?: string[]): View {
    const whole = this.#views.get(visibility.key) ?? this.#keep(visibility.key, visibility, () => true);
    if (!servers) return whole;
    const chosen = new Set(servers.flatMap((server) => whole.spell(server) ?? []));
    const key = JSON.stringify([visibility.key, ...chosen]);
    return this.#views.get(key) ?? this.#keep(key, visibility, (alias) => chosen.has(alias));
  }

  #keep(key: string, visibility: Visibility, chosen: (alias: string) => boolean): View {
    const entries = this.entries().filter(({ alias }) => chosen(alias) && visibility.server(alias));
    // Replicas connect in different orders, and must list alike.
    entries.sort((a, b) => (a.alias < b.alias ? -1 : 1));
    const view = new View(entries, visibility);
    if (this.#views.size >= MAX_VIEWS) this.#views.delete(this.#views.keys().next().value!);
    this.#views.set(key, view);
    return view;
  }
}

/** What one caller sees at one moment. A server's tools are filtered when they are first needed. */
export class View {
  static #count = 0;
  /** No other view has it. */
  readonly serial = ++View.#count;
  readonly #visibility: Visibility;
  readonly #servers: Names<ServerEntry>;
  readonly #tools: WeakMap<ServerEntry, Names<Tool>>;
  #listed?: ServerEntry[];

  constructor(entries: ServerEntry[], visibility: Visibility, tools = new WeakMap<ServerEntry, Names<Tool>>()) {
    this.#visibility = visibility;
    this.#tools = tools;
    const shown = entries.map((entry) =>
      entry.mayQuote && visibility.masks?.(entry.alias)
        ? { ...entry, unavailable: CAUSE_WITHHELD, mayQuote: undefined }
        : entry,
    );
    this.#servers = new Names(shown, (entry) => entry.alias);
  }

  /** The same view, with a user's own entries in the place of those servers. */
  with(own: Map<string, ServerEntry>): View {
    const entries = this.#servers.items.map((entry) => own.get(entry.alias) ?? entry);
    return new View(entries, this.#visibility, this.#tools);
  }

  /** With all its tools, hidden or not. By its raw name. */
  entry(server: string): ServerEntry | undefined {
    return this.#servers.find(server, true);
  }

  /** Why a server that acts as each user has listed nothing for this one. An empty list would hide that from them. */
  refusalOf(server: string): Failure | undefined {
    const entry = this.#servers.find(server, false);
    const isOwn = entry && (entry.forwardedIdentity !== undefined || 'id' in entry);
    return isOwn && entry.unavailable !== undefined && entry.tools.length === 0 ? unavailableServer(entry) : undefined;
  }

  servers(): ServerEntry[] {
    return (this.#listed ??= this.#servers.items.map((entry) => ({ ...entry, tools: this.#toolsOf(entry).items })));
  }

  /** The raw name of a server in any spelling. */
  spell(server: string): string | undefined {
    return this.#servers.find(server, false)?.alias;
  }

  tools(server: string): Tool[] {
    const entry = this.#servers.find(server, false);
    return entry ? this.#toolsOf(entry).items : [];
  }

  /** What a server has beside tools, and the caller is granted. By its raw name. */
  offeringsOf(server: string): Offering[] {
    const offerings = this.#servers.find(server, true)?.offerings ?? [];
    return offerings.filter((offering) => this.#visibility.offering?.(server, offering));
  }

  /** The servers that have resources, or prompts, for the caller. */
  offering(offering: Offering): string[] {
    return this.#servers.items.map(({ alias }) => alias).filter((alias) => this.offeringsOf(alias).includes(offering));
  }

  /** By raw names. */
  find(server: string, tool: string): Tool | undefined {
    const entry = this.#servers.find(server, true);
    return entry && this.#toolsOf(entry).find(tool, true);
  }

  /** Whether there is such a tool in any spelling. Unlike `resolve`, it spends nothing on suggestions. */
  spellsTool(server: string, tool: string): boolean {
    const entry = this.#servers.find(server, false);
    return entry !== undefined && this.#toolsOf(entry).find(tool, false) !== undefined;
  }

  /** Unless `exact`, `my_server` and `get_x` also stand for `my-server` and `get.x`. */
  resolve(server: string, tool: string, exact: boolean): Resolution {
    const entry = this.#servers.find(server, exact);
    if (!entry) return { failure: this.unknownServer(server) };
    const found = this.#toolsOf(entry).find(tool, exact);
    return found ? { server: entry.alias, tool: found } : { failure: this.#missingTool(entry, tool) };
  }

  unknownServer(server: string): Failure {
    const names = this.#servers.nearest(server, SUGGESTED_SERVERS).map((name) => `tools${member(name)}`);
    const hint = names.length > 0 ? `Nearest: ${names.join(', ')}.` : 'No server is available to you.';
    return { code: 'unknown_tool', message: `There is no server ${echo(server)}. ${hint}` };
  }

  #missingTool(entry: ServerEntry, tool: string): Failure {
    const { alias, unavailable } = entry;
    if (unavailable !== undefined && this.#visibility.tool(alias, tool)) return unavailableServer(entry);
    const tools = this.#toolsOf(entry);
    const calls = tools.nearest(tool, SUGGESTED_TOOLS).map((name) => markedCall(alias, tools.find(name, true)!));
    const problem =
      tools.spelledAs(tool).length > 1
        ? `${echo(tool)} could mean several tools of server ${quote(alias)}.`
        : `Server ${quote(alias)} has no tool ${echo(tool)}.`;
    const hint = calls.length > 0 ? `Nearest: ${calls.join(', ')}.` : 'It has no tools for you.';
    return { code: 'unknown_tool', message: `${problem} ${hint}${this.#elsewhere(tool)}` };
  }

  #elsewhere(tool: string): string {
    const owner = this.#servers.items.find((entry) => this.#toolsOf(entry).find(tool, true));
    return owner ? ` Another server has it: ${markedCall(owner.alias, this.find(owner.alias, tool)!)}.` : '';
  }

  #toolsOf(entry: ServerEntry): Names<Tool> {
    let tools = this.#tools.get(entry);
    if (!tools) {
      const visible = entry.tools.filter((tool) => this.#visibility.tool(entry.alias, tool.name, isRead(tool)));
      this.#tools.set(entry, (tools = new Names(visible, (tool) => tool.name)));
    }
    return tools;
  }
}

export function unavailableServer(entry: Pick<ServerEntry, 'alias' | 'unavailable' | 'refusal'>): Failure {
  const { alias, unavailable, refusal } = entry;
  if (refusal) return { code: refusal.code, message: `You cannot use server ${quote(alias)} yet: ${unavailable}` };
  return { code: 'upstream_unavailable', message: `Server ${quote(alias)} is unavailable: ${unavailable}` };
}

function echo(name: string): string {
  return quote(clip(name, MAX_ECHOED_LENGTH));
}
