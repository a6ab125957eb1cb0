import type { AnyNode, VariableDeclarator } from 'acorn';
import { type Edit, insert } from './draft.ts';
import { boundNames, freeVariables, isFunction, nodesIn } from './tree.ts';

const GLOBALS = ['tools', 'mcp', 'console'];

/**
 * In `const { tools } = await tools.registry.list()`, the language reads the new variable before it is set, and
 * throws. Such a use can only have meant the global, so it is pointed there.
 */
export function reachShadowedGlobals(statements: AnyNode[]): Edit[] {
  const edits: Edit[] = [];
  for (const statement of statements) {
    if (statement.type !== 'VariableDeclaration' || statement.kind === 'var') continue;
    for (const declarator of statement.declarations) {
      for (const name of boundNames(declarator.id)) {
        if (GLOBALS.includes(name)) edits.push(...earlyUses(name, declarator, statements));
      }
    }
  }
  return edits;
}

function earlyUses(name: string, { start, init }: VariableDeclarator, statements: AnyNode[]): Edit[] {
  const earlier = statements.filter(({ end }) => end <= start);
  const runsAtOnce = (node: AnyNode): boolean => !isFunction(node);
  return (init ? [...earlier, init] : earlier).flatMap((root) => {
    const shorthands = new Set<number>();
    for (const node of nodesIn(root)) if (node.type === 'Property' && node.shorthand) shorthands.add(node.start);
    return freeVariables(root, runsAtOnce)
      .filter((use) => use.name === name)
      .map((use) => insert(use.start, shorthands.has(use.start) ? `${name}:globalThis.` : 'globalThis.'));
  });
}
