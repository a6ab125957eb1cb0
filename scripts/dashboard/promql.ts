/** Pieces of queries, narrowed by the dashboard's variables. */

export const SERVER = 'server=~"$server"';

export function series(name: string, ...matchers: string[]): string {
  return `${name}{${['namespace=~"$namespace"', ...matchers].join(', ')}}`;
}

export function sum(expr: string, by?: string): string {
  return by ? `sum by (${by}) (${expr})` : `sum(${expr})`;
}

export function rate(selector: string, by?: string): string {
  return sum(`rate(${selector}[$__rate_interval])`, by);
}

export function quantile(fraction: number, buckets: string, by?: string): string {
  return `histogram_quantile(${fraction}, ${rate(buckets, by ? `le, ${by}` : 'le')})`;
}

export function percentiles(buckets: string): Record<string, string> {
  return { p50: quantile(0.5, buckets), p95: quantile(0.95, buckets), p99: quantile(0.99, buckets) };
}

/** Keeps only the pods of the runtime, for metrics that every Node.js program has. */
export function ofRuntime(expr: string): string {
  return `max by (namespace, pod) (${expr}) and on (namespace, pod) ${series('codemode_config_info')}`;
}
