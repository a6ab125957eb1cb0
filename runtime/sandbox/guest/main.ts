/** The prelude. It runs once, and every execution starts from the heap that it leaves. Its exports are the `Guest`. */
import { define } from './define.ts';
import { McpToolError } from './errors.ts';
import { installGlobals } from './globals.ts';
import { installJson } from './json.ts';
import { lockDown } from './lockdown.ts';
import { watchPromises } from './missing-await.ts';
import { timerGlobals } from './timers.ts';
import { mcp, tools } from './tools.ts';

lockDown();
installJson();
watchPromises();
installGlobals();
define(globalThis, { tools, mcp, McpToolError, ...timerGlobals });

export { settle } from './calls.ts';
export { advance, onRejection, start } from './loop.ts';
