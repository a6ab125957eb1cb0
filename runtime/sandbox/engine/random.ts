/** The engine's `Math.random`, which is xorshift64*: the state that follows one, and the number that it gives. */
export function nextRandom(state: bigint): [state: bigint, value: number] {
  let next = state ^ (state >> 12n);
  next = BigInt.asUintN(64, next ^ (next << 25n));
  next ^= next >> 27n;
  return [next, Number(BigInt.asUintN(64, next * 0x2545f4914f6cdd1dn) >> 12n) / 2 ** 52];
}

/**
 * What follows the point in the engine's `toString(36)` of such a number: the fewest digits that tell it from its
 * neighbours. Node's own end differently for two numbers in five.
 */
export function digitsInBase36(value: number): string {
  const numerator = BigInt(value * 2 ** 52);
  const halfStep = 2 ** (numerator.toString(2).length - 54);
  for (let places = 1, scale = 36n; ; places++, scale *= 36n) {
    const digits = (numerator * scale + (1n << 51n)) >> 52n;
    const error = Number((digits << 52n) - numerator * scale) / Number(scale);
    if (Math.abs(error) <= halfStep) return digits.toString(36).padStart(places, '0');
  }
}
