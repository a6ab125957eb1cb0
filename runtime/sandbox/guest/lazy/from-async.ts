type Mapper = (item: unknown, index: number) => unknown;

/** `Array.fromAsync`, which the engine lacks. */
export async function fromAsync(items: AsyncIterable<unknown> | ArrayLike<unknown>, map?: Mapper): Promise<unknown[]> {
  const all: unknown[] = [];
  for await (const item of Symbol.asyncIterator in Object(items)
    ? (items as AsyncIterable<unknown>)
    : Array.from(items as ArrayLike<unknown>)) {
    all.push(map ? await map(item, all.length) : item);
  }
  return all;
}
