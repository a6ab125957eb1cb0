import { matcher, plainName, type Matcher } from '../../base/pattern.ts';
import {
  grantsBesideTools,
  grantsOf,
  readsCallerLabels,
  type PolicyConfig,
  type ToolFilter,
  type ToolLabel,
  type UpstreamConfig,
} from '../../api/snapshot.ts';
import { type CompiledRego } from '../../api/rego/outline.ts';
import { TRAITS, type Offering, type Read } from '../../api/operations.ts';
import { isSelector, labeller, toolMatcher, type ToolFacts } from '../../api/tool-patterns.ts';
import { PolicyTerms } from './terms.ts';
import { kindsOf } from './tool-names.ts';
import { uriMatcher } from './uri.ts';

export type Via = 'script' | 'proxy';

interface List<Item> {
  policy: string;
  patterns: string[];
  has: (item: Item) => boolean;
}

/** The policies that cover one caller and one upstream, and what their lists come to. */
export class Coverage {
  readonly upstream: UpstreamConfig;
  readonly policies: PolicyConfig[];
  /** Each of these must agree to a call. */
  readonly regos: Array<CompiledRego & { name: string }>;
  /** While there is one, every call is denied. */
  readonly invalid?: PolicyConfig;
  /** The first policy that denies `*`. */
  readonly cutOffBy?: string;
  /** Absent if no policy has an approval, a quota or a mask. */
  readonly terms?: PolicyTerms;
  /** By name, each policy in audit mode as if it were enforced alone. */
  readonly audited: Map<string, Coverage>;
  /** The first of those that reads the caller's labels. */
  readonly auditsLabels?: string;

  readonly #labelsOf: (tool: string) => ToolLabel[];
  readonly #grants: Array<List<ToolFacts>>;
  readonly #denials: Array<List<ToolFacts>>;
  readonly #offerings: Record<Offering, Array<List<string>>>;
  readonly #grantsAny: boolean;
  readonly #blocked: Matcher;
  readonly #filters: Array<{ setting: string; withholds: Matcher }>;

  constructor(upstream: UpstreamConfig, policies: PolicyConfig[], audited: PolicyConfig[] = []) {
    this.upstream = upstream;
    this.policies = policies;
    this.audited = new Map(audited.map((policy) => [policy.name, new Coverage(upstream, [policy])]));
    this.auditsLabels = audited.find(readsCallerLabels)?.name;
    this.regos = policies.flatMap(({ name, rego }) => (rego ? { name, ...rego } : []));
    this.invalid = policies.find(({ invalid }) => invalid !== undefined);
    this.terms = PolicyTerms.of(policies);
    this.#labelsOf = labeller(upstream);
    this.#grants = listsOf(policies, grantsOf, toolMatcher);
    this.#denials = listsOf(policies, ({ deny }) => deny, toolMatcher);
    this.cutOffBy = policies.find(deniesAll)?.name;
    const offering = this.cutOffBy === undefined ? policies : [];
    this.#offerings = {
      resources: listsOf(offering, ({ resources = [] }) => resources, uriMatcher),
      prompts: listsOf(offering, ({ prompts = [] }) => prompts, matcher),
    };
    this.#grantsAny = grantsAny(policies);
    this.#blocked = matcher(upstream.codeMode.blockedTools);
    this.#filters = (upstream.toolFilters ?? []).map((filter) => ({
      setting: filter.setting,
      withholds: withholder(filter),
    }));
  }

  factsOf(name: string, readOnly: boolean): ToolFacts {
    return { name, readOnly, labels: this.#labelsOf(name) };
  }

  /** The first policy that grants the tool. */
  grantedBy(tool: ToolFacts): string | undefined {
    return this.#grants.find((list) => list.has(tool))?.policy;
  }

  /** The first policy that grants the resource or prompt, or for a listing, any. */
  readGrantedBy({ operation, target }: Read): string | undefined {
    const { offering, listedBy } = TRAITS[operation];
    return this.#offerings[offering].find((list) => listedBy !== undefined || list.has(target!))?.policy;
  }

  /** All that is granted of resources, or of prompts. */
  patternsOf(offering: Offering): string[] {
    return this.upstream.open ? ['*'] : [...new Set(this.#offerings[offering].flatMap(({ patterns }) => patterns))];
  }

  /** The first policy whose deny list has the tool. */
  deniedBy(tool: ToolFacts): string | undefined {
    return this.#denials.find((list) => list.has(tool))?.policy;
  }

  /** The first setting in an editor's file that withholds the tool. */
  withheldBy(tool: string): string | undefined {
    return this.#filters.find((filter) => filter.withholds(tool))?.setting;
  }

  showsServer(via: Via): boolean {
    if (via === 'script' && !this.upstream.codeMode.enabled) return false;
    return this.upstream.open || this.#grantsAny;
  }

  showsTool(via: Via, tool: string, readOnly?: boolean): boolean {
    if (this.withheldBy(tool) !== undefined) return false;
    if (via === 'script' && (!this.upstream.codeMode.enabled || this.#blocked(tool))) return false;
    if (this.upstream.open) return true;
    return kindsOf(readOnly).some((kind) => {
      const facts = this.factsOf(tool, kind);
      return this.grantedBy(facts) !== undefined && this.deniedBy(facts) === undefined;
    });
  }
}

function withholder({ prefixes, rules }: ToolFilter): Matcher {
  const matchers = rules.map(({ pattern, allow }) => ({ has: matcher([pattern]), allow }));
  return (tool) => {
    const names = prefixes.flatMap((prefix) => [prefix + tool, prefix + plainName(tool)]);
    return matchers.findLast(({ has }) => names.some(has))?.allow === false;
  };
}

/** Whether their lists leave anything. Read as a name, a pattern is on a deny list only if all that it matches is. */
export function grantsAny(policies: PolicyConfig[]): boolean {
  if (policies.some(deniesAll)) return false;
  const denials = policies.flatMap(({ deny }) => deny);
  const deniesName = matcher(denials.filter((pattern) => !isSelector(pattern)));
  const isLeft = (pattern: string): boolean =>
    isSelector(pattern) ? !denials.includes(pattern) : !deniesName(pattern);
  return policies.flatMap(grantsOf).some(isLeft) || policies.some(grantsBesideTools);
}

/** `deny: ["*"]` is how a caller is cut off, so it takes resources and prompts away too. */
function deniesAll({ deny }: PolicyConfig): boolean {
  return deny.includes('*');
}

function listsOf<Item>(
  policies: PolicyConfig[],
  pick: (policy: PolicyConfig) => string[],
  matcherOf: (patterns: string[]) => (item: Item) => boolean,
): Array<List<Item>> {
  return policies.flatMap((policy) => {
    const patterns = pick(policy);
    return patterns.length > 0 ? { policy: policy.name, patterns, has: matcherOf(patterns) } : [];
  });
}
