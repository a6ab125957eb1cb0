import type { Request } from './load.ts';

/** A script whose text differs for each `n`, and the answer that it must give. */
export type Workload = (n: number) => [code: string, expected: number];

export const inTurn =
  (calls: number): Workload =>
  (n) => [
    `let sum = ${n}; for (let i = 0; i < ${calls}; i++) sum = await tools.up.add({ a: sum, b: 1 }); return sum`,
    n + calls,
  ];

/** A row is about 100 bytes, and every tenth is open. */
export const filtering =
  (count: number): Workload =>
  (n) => [
    `const all = await tools.up.rows({ count: ${count} }); return all.filter((row) => row.status === "open").length + ${n}`,
    n + count / 10,
  ];

export const WORKLOADS = {
  empty: (n) => [`return ${n}`, n],
  '1 call': (n) => [`return await tools.up.add({ a: ${n}, b: 1 })`, n + 1],
  '10 in turn': inTurn(10),
  '20 at once': (n) => [
    `const all = await Promise.all(Array.from({ length: 20 }, (_, b) => tools.up.add({ a: ${n}, b }))); return all.reduce((x, y) => x + y)`,
    20 * n + 190,
  ],
  '1 MB result': filtering(11_000),
  '1e6 additions': (n) => [`let sum = ${n}; for (let i = 0; i < 1e6; i++) sum += i; return sum`, n + 499_999_500_000],
} satisfies Record<string, Workload>;

export function script(workload: Workload, path = '/api/v1/mcp', name = 'execute_code'): (n: number) => Request {
  return (n) => {
    const [code, expected] = workload(n);
    return {
      path,
      params: { name, arguments: { code } },
      check({ content }) {
        const { text } = content[0]!;
        if ((JSON.parse(text) as { result: unknown }).result !== expected)
          throw new Error(`Expected ${expected}, got ${text.slice(0, 500)}`);
      },
    };
  };
}
