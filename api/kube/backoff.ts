const FIRST_MS = 250;

/** How long to wait after this many failures in a row. The spread keeps replicas from coming back together. */
export function backoffMs(failures: number, limitMs: number): number {
  return Math.min(FIRST_MS * 2 ** (failures - 1), limitMs) * (0.75 + Math.random() / 4);
}
