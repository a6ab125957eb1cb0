import type { Failure } from '../failure.ts';
import { offsetAt } from './draft.ts';

export const BRACKETS_HINT = 'Put a name that is no identifier in brackets: tools["my-server"]["my-tool"](args).';
const TOOLS_HINT = 'Name both the server and the tool: tools.SERVER.TOOL(args). mcp.listTools() has the names.';
const MCP_HINT = 'mcp has servers, listTools(), callTool() and search(). Call a tool as tools.SERVER.TOOL(args).';

const REACH = 120;
const OPERAND = /[\w$](?:[\w$.?]|\[[^\]]*\])*$/;

/** Adds what the engine's terse messages leave out, from the script's text just before the place of the error. */
export function withHint(failure: Failure, code: string): Failure {
  const { line, column } = failure;
  if (failure.code !== 'exception' || line === undefined || column === undefined) return failure;
  const offset = offsetAt(code, { line, column });
  const before = code.slice(Math.max(0, offset - REACH), offset);
  const operand = OPERAND.exec(before)?.[0] ?? '';
  const message = failure.message.replace(/^TypeError: (?=not a function)/, (head) =>
    operand ? `${head}${operand} is ` : head,
  );
  const hint = hintFor(message, before, operand);
  return { ...failure, message: hint ? `${message}. ${hint}` : message };
}

function hintFor(message: string, before: string, operand: string): string | undefined {
  if (message.startsWith('ReferenceError')) return /\btools\.[\w$.-]*-$/.test(before) ? BRACKETS_HINT : undefined;
  if (!/^TypeError: .*(?:not a function|of undefined)$/.test(message)) return undefined;
  if (/^tools(?:\.[\w$]+|\[[^\]]*\])?$/.test(operand)) return TOOLS_HINT;
  return /^mcp\.[\w$]+$/.test(operand) ? MCP_HINT : undefined;
}
