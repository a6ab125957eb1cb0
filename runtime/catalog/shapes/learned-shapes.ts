import { LRUCache } from 'lru-cache';
import { KIB, MIB } from '../../../api/limits.ts';
import type { ScriptValue } from '../../result/value.ts';
import type { Schema } from '../references.ts';
import { sampleOf } from './sample.ts';
import { merge, schemaOf, shapeOf, storable, type Shape } from './shape.ts';

const MAX_SHAPES = 4096;
const MAX_SHAPE_LENGTH = 12 * KIB;
const MAX_TOTAL_LENGTH = 4 * MIB;

/** A tool's first results are all looked at, and after those one in every so many. */
const EAGER_SAMPLES = 16;
const SAMPLE_INTERVAL = 128;

const MAX_WAITING_SAMPLES = 256;
const MAX_WAITING_LENGTH = 4 * MIB;
const PAUSE_MS = 20;

interface Learned {
  /** JSON, so that its size is known and it holds on to no result. */
  shape: string;
  results: number;
}

/** What each tool has returned to each caller. Keys can be data, so callers share nothing. */
export class LearnedShapes {
  /** Changes whenever a shape does. */
  version = 0;

  readonly #learned = new LRUCache<string, Learned>({
    max: MAX_SHAPES,
    maxSize: MAX_TOTAL_LENGTH,
    sizeCalculation: ({ shape }, key) => shape.length + key.length,
  });
  readonly #waiting: Array<{ key: string; caller: string; value: ScriptValue }> = [];
  #waitingLength = 0;
  #scheduled = false;

  /** Only queues the result. When the queue is full, it is passed over. */
  observe(caller: string, server: string, tool: string, value: ScriptValue): void {
    if (this.#waiting.length >= MAX_WAITING_SAMPLES || this.#waitingLength >= MAX_WAITING_LENGTH) return;
    const key = keyOf(caller, server, tool);
    let learned = this.#learned.get(key);
    if (!learned) this.#learned.set(key, (learned = { shape: '{}', results: 0 }));
    if (++learned.results > EAGER_SAMPLES && learned.results % SAMPLE_INTERVAL !== 0) return;
    this.#waiting.push({ key, caller, value });
    this.#waitingLength += value.text.length;
    this.#schedule();
  }

  /** Learns now from what this caller's scripts have just received. */
  catchUp(caller: string): void {
    for (let index = 0; index < this.#waiting.length;) {
      if (this.#waiting[index]!.caller === caller) this.#learn(index);
      else index++;
    }
  }

  schemaFor(caller: string, server: string, tool: string): Schema | undefined {
    const shape = this.#learned.get(keyOf(caller, server, tool))?.shape ?? '{}';
    return shape === '{}' ? undefined : schemaOf(JSON.parse(shape) as Shape);
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    setTimeout(() => {
      this.#scheduled = false;
      if (this.#waiting.length > 0) this.#learn(0);
      if (this.#waiting.length > 0) this.#schedule();
    }, PAUSE_MS).unref();
  }

  #learn(index: number): void {
    const { key, value } = this.#waiting.splice(index, 1)[0]!;
    this.#waitingLength -= value.text.length;
    const learned = this.#learned.get(key);
    const sample = sampleOf(value);
    if (!learned || sample === undefined) return;
    const shape = storable(merge(JSON.parse(learned.shape) as Shape, shapeOf(sample)), MAX_SHAPE_LENGTH);
    if (shape === learned.shape) return;
    this.#learned.set(key, { ...learned, shape });
    this.version++;
  }
}

/** The lengths keep one name from running into the next. */
function keyOf(caller: string, server: string, tool: string): string {
  return `${caller.length},${server.length},${caller}${server}${tool}`;
}
