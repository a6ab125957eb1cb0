/** What an allowed call is subject to: the approvals, quotas and masks of the policies that cover it. */
import type { Approval, Mask, PolicyConfig, Quota } from '../../api/snapshot.ts';
import { toolMatcher, type ToolFacts, type ToolMatcher } from '../../api/tool-patterns.ts';
import { digest } from '../../base/digest.ts';
import type { Ask, Terms } from './question.ts';

/** The reasons that `ask` rules gave, by policy. */
export type RegoAsks = Map<string, string[]>;

interface Clause<Term> {
  has: ToolMatcher;
  term: Term;
}

export class PolicyTerms {
  readonly #approvals: Array<Clause<Approval & { policy: string }>>;
  readonly #quotas: Array<Clause<Quota>>;
  readonly #masks: Array<Clause<Mask>>;

  /** Undefined if they set no terms. */
  static of(policies: PolicyConfig[]): PolicyTerms | undefined {
    return policies.some(({ approval, quotas, mask }) => approval ?? quotas ?? mask)
      ? new PolicyTerms(policies)
      : undefined;
  }

  private constructor(policies: PolicyConfig[]) {
    this.#approvals = policies.flatMap(({ name, approval }) => (approval ? clause({ ...approval, policy: name }) : []));
    this.#quotas = policies.flatMap(quotasOf).map(clause);
    this.#masks = policies.flatMap(({ mask = [] }) => mask.map(clause));
  }

  ofCall(tool: ToolFacts, regoAsks: RegoAsks | undefined): Terms {
    const terms = this.ofReply(tool);
    const asks = this.#approvals.flatMap(({ has, term: { policy, approvers, expiresMs } }): Ask | [] => {
      const reasons = [...(has(tool) ? [`${tool.name} needs approval`] : []), ...(regoAsks?.get(policy) ?? [])];
      return reasons.length > 0 ? { policy, reasons, approvers, expiresMs } : [];
    });
    const quotas = matching(this.#quotas, tool);
    if (asks.length > 0) terms.asks = asks;
    if (quotas.length > 0) terms.quotas = quotas;
    return terms;
  }

  ofReply(tool: ToolFacts): Terms {
    const masks = matching(this.#masks, tool);
    return masks.length > 0 ? { mask: joinMasks(masks) } : {};
  }
}

export function joinMasks(masks: Mask[]): Mask {
  const all = <Item>(pick: (mask: Mask) => Item[]): Item[] => [...new Set(masks.flatMap(pick))];
  return {
    detect: all(({ detect }) => detect),
    fields: all(({ fields }) => fields),
    patterns: all(({ patterns }) => patterns),
  };
}

function clause<Term extends { tools: string[] }>(term: Term): Clause<Term> {
  return { has: toolMatcher(term.tools), term };
}

function matching<Term>(clauses: Array<Clause<Term>>, tool: ToolFacts): Term[] {
  return clauses.filter(({ has }) => has(tool)).map(({ term }) => term);
}

/** Two quotas that differ only in `max` count the same calls, so only the lower is kept. */
function quotasOf({ name: policy, quotas = [] }: PolicyConfig): Quota[] {
  const named = quotas
    .toSorted((a, b) => b.max - a.max)
    .map((quota) => ({ ...quota, policy, id: digest(JSON.stringify([policy, quota.tools.toSorted(), quota.perMs])) }));
  return [...new Map(named.map((quota) => [quota.id, quota])).values()];
}
