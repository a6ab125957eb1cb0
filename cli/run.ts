import type { CallToolResult } from '@modelcontextprotocol/client';
import { Command, Option } from 'commander';
import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { LIMIT_CEILINGS, MAX_SCRIPT_BYTES } from '../api/limits.ts';
import { messageOf } from '../base/thrown.ts';
import { VERSION } from '../api/version.ts';
import { readToken, refusalIn } from './api-client.ts';
import { httpUrl } from './flag-values.ts';
import { addLimitFlags, addSourceFlags, type LimitFlags, type SourceFlags } from './runtime-flags.ts';
import { addStoreFlags, type StoreFlags } from './store-flags.ts';

interface RunFlags extends SourceFlags, LimitFlags, StoreFlags {
  url?: string;
  tokenFile?: string;
  resume?: string;
}

const LOCAL_ONLY = ['file', 'mcpServer', 'mcpConfig', 'policy', 'caller', 'maxOutputKb', 'storeKey'];

type Arguments = { code?: string; resume?: string; limits?: Record<string, number | undefined> };

function askedBy({ memoryLimitMb, maxToolCalls, timeout }: LimitFlags): Arguments['limits'] {
  const limits = { memory_mb: memoryLimitMb, tool_calls: maxToolCalls, timeout_s: timeout && timeout / 1000 };
  return Object.values(limits).some((value) => value !== undefined) ? limits : undefined;
}

async function readScript(file: string): Promise<string> {
  try {
    const bytes = await buffer(createReadStream(file, { fd: file === '-' ? 0 : undefined, end: MAX_SCRIPT_BYTES }));
    if (bytes.length > MAX_SCRIPT_BYTES) throw new Error(`it is over the limit of ${MAX_SCRIPT_BYTES} bytes`);
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (error) {
    throw new Error(`Cannot read the script ${file}: ${messageOf(error)}`);
  }
}

async function runHere(args: Arguments, flags: RunFlags): Promise<CallToolResult> {
  const { withRuntime } = await import('./one-shot.ts');
  const { Cancellation } = await import('../runtime/mcp/endpoint.ts');
  const { callOwnTool } = await import('../runtime/mcp/sdk-server.ts');
  return withRuntime(flags, (runtime, caller) =>
    callOwnTool(runtime, args, { caller, name: 'execute_code', cancellation: new Cancellation() }),
  );
}

async function runThere(args: Arguments, base: string, tokenFile?: string): Promise<CallToolResult> {
  const { Client, SdkHttpError, StreamableHTTPClientTransport } = await import('@modelcontextprotocol/client');
  const { createFetch } = await import('../runtime/network/dispatcher.ts');
  const url = new URL(base);
  if (url.pathname === '/') url.pathname = '/api/v1/mcp';
  const token = await readToken(tokenFile);
  const headers: Record<string, string> = token ? { authorization: `Bearer ${token}` } : {};
  const client = new Client({ name: 'codemode-run', version: VERSION });
  try {
    await client.connect(
      new StreamableHTTPClientTransport(url, { requestInit: { headers }, fetch: createFetch({ env: process.env }) }),
    );
    return await client.callTool(
      { name: 'execute_code', arguments: args },
      { timeout: LIMIT_CEILINGS.timeoutMs + 5000 },
    );
  } catch (error) {
    const refusal = error instanceof SdkHttpError && refusalIn(String(error.data.text), error.status, token);
    if (refusal) throw new Error(refusal);
    const cause = error instanceof Error && error.cause instanceof Error ? ` (${error.cause.message})` : '';
    throw new Error(`${url.href}: ${messageOf(error)}${cause}`);
  } finally {
    await client.close();
  }
}

export function runCommand(): Command {
  const command = new Command('run')
    .description('run one script, print its report as JSON, and exit with 1 if it failed')
    .argument('[file]', "the script's file, or - for standard input")
    .option('--resume <id>', 'resume this execution; a file, if you give one, is its edited script')
    .optionsGroup('On a running server:')
    .addOption(
      new Option('--url <url>', 'run the script on this server, such as http://localhost:3000')
        .argParser(httpUrl)
        .conflicts(LOCAL_ONLY),
    )
    .option('--token-file <file>', 'send the bearer token in this file (default: the variable CODEMODE_TOKEN)');
  return addLimitFlags(
    addStoreFlags(addSourceFlags(command)),
    'Limits (with --url, the first three are requests to the server):',
  ).action(async (file: string | undefined, flags: RunFlags) => {
    if (file === undefined && !flags.resume) command.error("error: missing required argument 'file'");
    const args = {
      code: file === undefined ? undefined : await readScript(file),
      resume: flags.resume,
      limits: askedBy(flags),
    };
    const { content, isError } = await (flags.url ? runThere(args, flags.url, flags.tokenFile) : runHere(args, flags));
    for (const block of content) console.log(block.type === 'text' ? block.text : JSON.stringify(block));
    if (isError) process.exitCode = 1;
  });
}
