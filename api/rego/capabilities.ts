import { HOW_TO_GET_OPA } from './opa.ts';

/** The built-ins that opa compiles into a module. */
const COMPILED_IN = `
  abs and array.concat array.flatten array.reverse array.slice assign base64.decode base64.encode base64.is_valid
  base64url.decode base64url.encode bits.and bits.lsh bits.negate bits.or bits.rsh bits.xor ceil concat contains count
  div endswith eq equal floor format_int glob.match graph.reachable gt gte indexof internal.member_2 internal.member_3
  internal.print internal.template_string intersection is_array is_boolean is_null is_number is_object is_set is_string
  json.filter json.is_valid json.marshal json.remove json.unmarshal lower lt lte max min minus mul neq net.cidr_contains
  net.cidr_intersects numbers.range object.filter object.get object.keys object.remove object.union object.union_n or
  plus print product regex.find_all_string_submatch_n regex.is_valid regex.match rego.metadata.chain rego.metadata.rule
  rem replace round sort split startswith strings.replace_n strings.reverse substring sum to_number trim trim_left
  trim_prefix trim_right trim_space trim_suffix type_name union upper walk`;

/** The built-ins that the gate supplies. */
export const HOST_BUILTINS = ['sprintf', 'strings.any_prefix_match', 'strings.any_suffix_match'] as const;

export const BUILTINS = new Set([...COMPILED_IN.trim().split(/\s+/), ...HOST_BUILTINS]);

interface Capabilities {
  builtins: Array<{ name: string }>;
  features?: string[];
}

/** From all that this `opa` can do, to what runs in the gate, with no network. */
export function narrowCapabilities(json: string): string {
  const all = json.startsWith('{') ? (JSON.parse(json) as Capabilities) : undefined;
  if (!all?.features?.includes('rego_v1')) throw new Error(HOW_TO_GET_OPA);
  return JSON.stringify({
    ...all,
    builtins: all.builtins.filter(({ name }) => BUILTINS.has(name)),
    wasm_abi_versions: [{ version: 1, minor_version: 2 }],
    allow_net: [],
  });
}
