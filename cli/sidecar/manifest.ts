/** Edits Kubernetes YAML without changing the meaning of what is not edited. */
import { isCollection, isScalar, isSeq, parse, parseAllDocuments, parseDocument, stringify, visit } from 'yaml';
import type { Document, Node, YAMLMap, YAMLSeq } from 'yaml';

export type Path = Array<string | number>;

/**
 * Every scalar stays the text that was written. Read as values and printed again, `defaultMode: 0644` would become
 * 644 and a long number would lose digits.
 */
const VERBATIM = { schema: 'failsafe', customTags: ['null' as const] };
/** Kubernetes reads YAML 1.1, in which `yes` is true. */
const KUBERNETES = { version: '1.1', logLevel: 'error' } as const;
/** Nothing is folded over lines: the printer gets a folded line that holds only a space wrong. */
const UNFOLDED = { lineWidth: 0, doubleQuotedMinMultiLineLength: Infinity };

export class Manifest {
  readonly #document: Document;
  readonly #indentSeq: boolean;

  /** The documents of a stream, less those with neither content nor a comment. */
  static parseAll(text: string): Manifest[] {
    const source = text.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n');
    const indentSeq = !/^( *)[\w-]+:\n\1- /m.test(source);
    return parseAllDocuments(source, VERBATIM)
      .map((document) => new Manifest(document, indentSeq))
      .filter((manifest) => manifest.toString() !== '');
  }

  static printAll(manifests: Manifest[]): string {
    // Without a marker of its own, a first document that is only a comment would be read as part of the second.
    const start = manifests[0] && manifests[0].#isEmpty() ? '---\n' : '';
    return start + manifests.join('---\n');
  }

  private constructor(document: Document, indentSeq: boolean) {
    if (document.errors[0]) throw document.errors[0];
    document.directives!.docStart = null;
    this.#document = document;
    this.#indentSeq = indentSeq;
  }

  /** As Kubernetes would read it. */
  value(): unknown {
    return parse(this.toString(), KUBERNETES);
  }

  /** Writes aliases and merges out in full, so that an edit in one place does not reach another, such as a selector. */
  unshare(): void {
    const document = this.#document;
    visit(document, { Alias: (_, alias) => withoutAnchors(alias.resolve(document)!.clone() as Node) });
    withoutAnchors(document.contents!);
    visit(document, { Map: (_, map) => flattenMerges(map) });
  }

  set(path: Path, value: unknown): void {
    this.#collection(path.slice(0, -1), {}).set(path.at(-1), toNode(value));
  }

  insert(list: Path, index: number, value: unknown): void {
    (this.#collection(list, []) as YAMLSeq).items.splice(index, 0, toNode(value));
  }

  toString(): string {
    const text = this.#document.toString({ ...UNFOLDED, flowCollectionPadding: false, indentSeq: this.#indentSeq });
    return this.#isEmpty() ? text.replace(/^\s+/gm, '') : text;
  }

  #isEmpty(): boolean {
    const { contents } = this.#document;
    return isScalar(contents) && contents.value === null;
  }

  /** Creates what is missing. Block style all the way, because kubectl reads text that starts with a brace as JSON. */
  #collection(path: Path, empty: object): YAMLMap | YAMLSeq {
    const parent = path.length > 0 ? this.#collection(path.slice(0, -1), {}) : undefined;
    const found = this.#document.getIn(path, true);
    const collection = isCollection(found) ? found : (toNode(empty) as YAMLMap | YAMLSeq);
    if (collection !== found) parent?.set(path.at(-1), collection);
    collection.flow = false;
    return collection;
  }
}

function toNode(value: unknown): Node {
  const text = stringify(value, { ...KUBERNETES, ...UNFOLDED, blockQuote: false });
  return parseDocument(text, VERBATIM).contents!;
}

function withoutAnchors(root: Node): Node {
  visit(root, {
    Value: (_, node) => {
      delete node.anchor;
    },
  });
  return root;
}

function flattenMerges(map: YAMLMap): void {
  const merge = map.items.find(({ key }) => isScalar(key) && key.type === 'PLAIN' && key.value === '<<');
  if (!merge) return;
  map.delete(merge.key);
  for (const source of (isSeq(merge.value) ? merge.value.items : [merge.value]) as YAMLMap[]) {
    flattenMerges(source);
    map.items.push(...source.items.filter(({ key }) => !map.has(isScalar(key) ? key.value : key)));
  }
}
