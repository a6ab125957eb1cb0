/**
 * The language calls these by itself when an object is awaited, printed or compared. Were they tools on
 * `tools.SERVER`, that would call an upstream, so tools of these names are reached through `mcp.callTool`.
 */
export const RESERVED_NAMES: ReadonlySet<string> = new Set(['then', 'toJSON', 'toString', 'toLocaleString', 'valueOf']);
