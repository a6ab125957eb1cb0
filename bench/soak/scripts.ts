import { isDeepStrictEqual } from 'node:util';

export const SERVERS = ['modern', 'sessions', 'sse'];

export interface Script {
  code: string;
  seconds: number;
  /** The result that it must give or, if it misbehaves, the error code. */
  expected: { result: unknown } | { error: string };
  /** Its caller hangs up. */
  abandoned?: boolean;
}

const MISBEHAVIOURS: Array<[code: string, error: string, seconds?: number]> = [
  ['throw new Error("no")', 'exception'],
  ['const total = ;', 'syntax'],
  ['await new Promise(() => {})', 'exception'],
  ['Array.prototype.map = Object.prototype.leak = null; [1].map(String)', 'exception'],
  ['await tools.modern.forbidden({})', 'policy_denied'],
  ['await tools.nobody.echo({})', 'unknown_tool'],
  ['await tools.modern.echo(5)', 'invalid_arguments'],
  ['const down = () => down() + 1; down()', 'stack'],
  ['const all = []; for (;;) all.push(new Uint8Array(1e6))', 'memory'],
  ['for (;;);', 'timeout', 0.02],
  ['await new Promise((ok) => setTimeout(ok, 1e4))', 'timeout', 0.02],
];

/** Only killing its worker stops this one. */
const UNSTOPPABLE = 'Array.prototype.indexOf.call({ length: 2 ** 53 - 1 }, 1)';

function misbehaving(n: number, call: string): Script {
  if (n % 101 === 0) return { code: UNSTOPPABLE, seconds: 0.05, expected: { error: 'timeout' } };
  if (n % 13 === 0)
    return {
      code: `await ${call}; await new Promise((ok) => setTimeout(ok, 1e4))`,
      seconds: 1,
      expected: { error: 'timeout' },
      abandoned: true,
    };
  const [code, error, seconds = 5] = MISBEHAVIOURS[n % MISBEHAVIOURS.length]!;
  return { code, seconds, expected: { error } };
}

/** The `n`th script of the run. Every tenth misbehaves. */
export function scriptFor(n: number, caller: string): Script {
  const args = (index: number): object => ({ nonce: `${n}.${index}`, caller });
  const call = (index: number): string =>
    `tools.${SERVERS[(n + index) % SERVERS.length]}.echo(${JSON.stringify(args(index))})`;
  if (n % 10 === 0) return misbehaving(n / 10, call(0));
  const [code, result] = (
    [
      [`return [${n}, globalThis.left ?? {}.leak ?? null, globalThis.left = "${caller}"]`, [n, null, caller]],
      [`return await ${call(0)}`, args(0)],
      [`const first = await ${call(0)}; return [first, await ${call(1)}]`, [args(0), args(1)]],
      [`return Promise.all([${call(0)}, ${call(1)}, ${call(2)}])`, [args(0), args(1), args(2)]],
      [
        `const kept = "${caller}".padEnd(3e5); await new Promise((ok) => setTimeout(ok, 2)); return kept.trim()`,
        caller,
      ],
      [`const rows: number[] = [${n}, 1]; console.log({ rows }); rows.reduce((a, b) => a + b)`, n + 1],
      [`return (await mcp.search("echo", { limit: 1 })).map((hit) => hit.name)`, ['echo']],
    ] as const
  )[n % 7]!;
  return { code, seconds: 2, expected: { result } };
}

/** What a good script may end with while an upstream is down or stalls. */
const EXCUSES = ['upstream_unavailable', 'timeout'];

/** The outcome's name, or undefined if it is wrong. */
export function outcomeOf(
  { code, expected }: Script,
  report: { result?: unknown; error?: string },
): string | undefined {
  const error = report.error?.split(/[ :]/)[0];
  if (error === undefined)
    return 'result' in expected && isDeepStrictEqual(report.result, expected.result) ? 'right result' : undefined;
  if ('error' in expected && error === expected.error) return 'right error';
  return error === 'busy' || (code.includes('tools.') && EXCUSES.includes(error)) ? error : undefined;
}
