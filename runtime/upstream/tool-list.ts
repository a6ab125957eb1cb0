import type { Tool } from '@modelcontextprotocol/client';
import { toTool, type Listing } from './tool-listing.ts';

/** The last good list of an upstream's tools. */
export class ToolList {
  /** The same array until the list changes, and the same object for a tool until that tool does. */
  tools: Tool[] = [];
  #byName = new Map<string, { definition: string; tool: Tool | undefined }>();

  get(name: string): Tool | undefined {
    return this.#byName.get(name)?.tool;
  }

  /** The names of those that are too malformed to offer. */
  get skipped(): string[] {
    return [...this.#byName].filter(([, { tool }]) => !tool).map(([name]) => name);
  }

  /** True if it changed. A listing that broke off cannot show that a tool has gone, so it must be the fuller one. */
  update({ definitions, error }: Listing): boolean {
    const known = this.#byName;
    if (error !== undefined && definitions.size <= known.size) return false;
    const isKnown = ([name, definition]: [string, string]): boolean => known.get(name)?.definition === definition;
    if (definitions.size === known.size && [...definitions].every(isKnown)) return false;

    this.#byName = new Map();
    for (const [name, definition] of definitions) {
      this.#byName.set(name, isKnown([name, definition]) ? known.get(name)! : { definition, tool: toTool(definition) });
    }
    this.tools = [...this.#byName.values()].flatMap(({ tool }) => tool ?? []);
    return true;
  }
}
