/** Changes to a text. They are gathered through all levels of quoting, so that a reply is copied only once. */

/** So many are joined before the collector next runs, which would otherwise have to move each by itself. */
const PARTS_JOINED = 256;

class GrowingText {
  length = 0;
  readonly #joined: string[] = [];
  #recent: string[] = [];

  add(part: string): void {
    this.length += part.length;
    if (this.#recent.push(part) < PARTS_JOINED) return;
    this.#joined.push(this.#recent.join(''));
    this.#recent = [];
  }

  whole(): string {
    return [...this.#joined, ...this.#recent].join('');
  }
}

/**
 * They are added in order, and do not overlap. A reply may need a million, and an object and a string for each would keep
 * the collector busy. So an edit is two numbers in each of two lists.
 */
export class Edits {
  /** Where each starts and ends. */
  readonly #places: number[] = [];
  /** Where its new text starts and ends in `#texts`. */
  readonly #sources: number[] = [];
  readonly #texts = new GrowingText();
  #openStrings = 0;

  /** What the methods that take a `since` know the edits from now on by. */
  get next(): number {
    return this.#places.length;
  }

  /** For a text that JSON would not escape, such as a mark. */
  add(start: number, end: number, text: string): void {
    this.#places.push(start, end);
    this.#sources.push(this.#texts.length, this.#texts.length + text.length);
    this.#texts.add(text);
  }

  /** Puts a JSON string in the place of a token. */
  addString(start: number, end: number, value: string): void {
    let text = JSON.stringify(value);
    for (let open = 0; open < this.#openStrings; open++) text = JSON.stringify(text).slice(1, -1);
    this.add(start, end, text);
  }

  /** Lets the last edit stand for all up to here. */
  extendTo(end: number): void {
    this.#places.push(Math.max(this.#places.pop()!, end));
  }

  /** Takes back the recent ones that reach beyond `end`. */
  dropBeyond(end: number, since: number): void {
    while (this.next > since && this.#places.at(-1)! > end) this.#sources.length = this.#places.length -= 2;
  }

  /** Puts two runs in order. Where edits overlap the first stands for all that they cover, and of equals, the later run's. */
  merge(since: number, second: number): void {
    if (since === second || second === this.next) return;
    const [places, sources] = [this.#places.splice(since), this.#sources.splice(since)];
    const middle = second - since;
    const precedes = (a: number, b: number): boolean =>
      (places[a]! - places[b]! || places[b + 1]! - places[a + 1]!) < 0;
    for (let a = 0, b = middle; a < middle || b < places.length;) {
      const at = b === places.length || (a < middle && precedes(a, b)) ? (a += 2) - 2 : (b += 2) - 2;
      if (this.next > since && places[at]! < this.#places.at(-1)!) {
        this.extendTo(places[at + 1]!);
      } else {
        this.#places.push(places[at]!, places[at + 1]!);
        this.#sources.push(sources[at]!, sources[at + 1]!);
      }
    }
  }

  /** Until `leaveString`, edits are of the value of a JSON string. */
  enterString(): number {
    this.#openStrings++;
    return this.next;
  }

  /** Makes them edits of the JSON. `printed` stands between the string's quotes, at `offset`. */
  leaveString(since: number, printed: string, offset: number): void {
    this.#openStrings--;
    const places = this.#places;
    if (since === places.length) return;
    let slash = printed.indexOf('\\');
    let extra = 0;
    for (let at = since; at < places.length; at++) {
      const index = places[at]!;
      while (slash !== -1 && slash - extra < index) {
        const length = printed.charCodeAt(slash + 1) === 0x75 ? 6 : 2;
        extra += length - 1;
        slash = printed.indexOf('\\', slash + length);
      }
      places[at] = offset + index + extra;
    }
  }

  appliedTo(text: string): string {
    const [places, sources] = [this.#places, this.#sources];
    if (places.length === 0) return text;
    const texts = this.#texts.whole();
    const edited = new GrowingText();
    let copied = 0;
    for (let at = 0; at < places.length; at += 2) {
      edited.add(text.slice(copied, places[at]));
      edited.add(texts.slice(sources[at], sources[at + 1]));
      copied = places[at + 1]!;
    }
    edited.add(text.slice(copied));
    return edited.whole();
  }
}
