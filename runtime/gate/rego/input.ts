import type { Tool } from '@modelcontextprotocol/client';
import { stringifyJson } from '../../json.ts';
import { wellFormed } from '../arguments.ts';
import type { Call } from '../call.ts';

const WEEKDAYS = ['Sunday', 'Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday'];
const encoder = new TextEncoder();

/** Rego's `input` as UTF-8. The arguments go in as the very text that is sent upstream. */
export function regoInput(call: Call, server: string, tool: Tool, argumentsJson: string, nowMs: number): ArrayBuffer {
  const now = new Date(nowMs);
  const { subject, groups, claims } = call.caller;
  const context = stringifyJson({
    operation: 'mcp_call_tool',
    server,
    tool: tool.name,
    via: call.via,
    caller: { subject, groups, claims },
    annotations: tool.annotations ?? {},
    time: { unix: Math.floor(nowMs / 1000), hour: now.getUTCHours(), weekday: WEEKDAYS[now.getUTCDay()] },
    execution: { id: call.executionId, calls: call.calls },
  });
  return encoder.encode(`{"arguments":${argumentsJson},${wellFormed(context).slice(1)}`).buffer;
}
