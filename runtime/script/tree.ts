import type { AnyNode, Function as FunctionNode, Identifier } from 'acorn';

export function isFunction(node: AnyNode | null | undefined): node is AnyNode & FunctionNode {
  const type = node?.type;
  return type === 'FunctionDeclaration' || type === 'FunctionExpression' || type === 'ArrowFunctionExpression';
}

/** `root` and the nodes under it, less the names of properties and labels. No recursion, as a tree can be very deep. */
export function* nodesIn(root: AnyNode, enter: (node: AnyNode) => boolean = () => true): Generator<AnyNode> {
  const pending = [root];
  for (let node; (node = pending.pop());) {
    yield node;
    if (enter(node)) for (const child of childrenOf(node).reverse()) pending.push(child);
  }
}

/** The uses in `root` of variables from outside it. A name that `root` declares anywhere is taken to be its own. */
export function freeVariables(root: AnyNode, enter?: (node: AnyNode) => boolean): Identifier[] {
  const nodes = [...nodesIn(root, enter)];
  const own = new Set(nodes.flatMap(patternsOf).flatMap(boundNames));
  return nodes.filter((node): node is Identifier => node.type === 'Identifier' && !own.has(node.name));
}

export function boundNames(pattern: AnyNode | null): string[] {
  switch (pattern?.type) {
    case 'Identifier':
      return [pattern.name];
    case 'ObjectPattern':
      return pattern.properties.flatMap((property) => boundNames('value' in property ? property.value : property));
    case 'ArrayPattern':
      return pattern.elements.flatMap(boundNames);
    case 'AssignmentPattern':
      return boundNames(pattern.left);
    case 'RestElement':
      return boundNames(pattern.argument);
    default:
      return [];
  }
}

function patternsOf(node: AnyNode): AnyNode[] {
  if (isFunction(node)) return node.id ? [node.id, ...node.params] : node.params;
  if (node.type === 'ClassDeclaration' || node.type === 'ClassExpression') return node.id ? [node.id] : [];
  if (node.type === 'CatchClause') return node.param ? [node.param] : [];
  return node.type === 'VariableDeclarator' ? [node.id] : [];
}

function childrenOf(node: AnyNode): AnyNode[] {
  const namesProperty = 'computed' in node && !node.computed;
  return Object.entries(node)
    .filter(([key]) => key !== 'label' && !(namesProperty && (key === 'key' || key === 'property')))
    .flatMap(([, value]: [string, unknown]) => value)
    .filter((value): value is AnyNode => typeof value === 'object' && value !== null && 'type' in value);
}
