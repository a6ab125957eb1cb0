import { BlockList, isIP } from 'node:net';

interface Range {
  address: string;
  /** Of 128, with IPv4 as the addresses that IPv6 maps it to. */
  bits: number;
  isIPv4: boolean;
}

const MAPPED = new BlockList();
MAPPED.addSubnet('::ffff:0:0', 96, 'ipv6');

/** `inner` is a range or one address. */
export function cidrContains(outer: string, inner: string): boolean | undefined {
  const [range, other] = [rangeOf(outer), rangeOf(inner, true)];
  return range && other && holds(range, other);
}

export function cidrIntersects(first: string, second: string): boolean | undefined {
  const [a, b] = [rangeOf(first), rangeOf(second)];
  return a && b && (holds(a, b) || holds(b, a));
}

function rangeOf(text: string, mayBeAddress = false): Range | undefined {
  const [, written = '', prefix] = /^([\da-f:.]+)(?:\/(\d+))?$/i.exec(text) ?? [];
  const family = isIP(written);
  if (family === 0 || (prefix === undefined && !mayBeAddress)) return undefined;
  const address = family === 4 ? `::ffff:${written}` : written;
  const bits = prefix === undefined ? 128 : Number(prefix) + (family === 4 ? 96 : 0);
  return bits > 128 ? undefined : { address, bits, isIPv4: bits >= 96 && MAPPED.check(address, 'ipv6') };
}

function holds(outer: Range, inner: Range): boolean {
  const list = new BlockList();
  list.addSubnet(outer.address, outer.bits, 'ipv6');
  return outer.isIPv4 === inner.isIPv4 && outer.bits <= inner.bits && list.check(inner.address, 'ipv6');
}
