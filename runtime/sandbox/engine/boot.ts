import { LIMIT_CEILINGS, MIN_MEMORY_MB } from '../../../api/limits.ts';
import { MIB } from '../../../base/units.ts';
import { AGAIN, HOST_FUNCTIONS, PRELUDE } from '../guest/bridge.ts';
import { LIBRARY_OBJECT } from '../script/library-names.ts';
import { compileEngine } from './binary.ts';
import { guestBundle } from './bundles.ts';
import { Context } from './context.ts';
import { Engine, type BaseImage, type Driver, type Roots } from './engine.ts';
import type { Heap } from './heap.ts';
import { instantiate, type Instance } from './instance.ts';
import {
  CONSTANTS_END,
  HEAP_START,
  REJECTION_TRACKER_OFFSET,
  STRIP_DEBUG,
  STRIP_FLAGS_OFFSET,
  VALUE_BYTES,
} from './layout.ts';
import { nextRandom } from './random.ts';

/** Room for about 6,000 calls. The engine prints nested data in quadratic time, so deeper would be slow to refuse. */
const STACK_BYTES = 1 * MIB;
const MAX_ARGUMENTS = 4;

/**
 * An `ArrayBuffer` of any length, which is never freed. Each engine points it at its own inbox, so the place of its
 * pointer is found by giving it one that occurs nowhere else.
 */
function createInbox({ ffi, heap }: Instance, context: Context): Pick<Roots, 'inbox' | 'inboxPointer'> {
  const mark = Buffer.from('codm');
  const inbox = ffi.QTS_NewArrayBuffer(context.pointer, mark.readUInt32LE(), LIMIT_CEILINGS.memoryMb * MIB * 2);
  return { inbox, inboxPointer: heap.bytes.indexOf(mark, HEAP_START) };
}

function runPrelude(instance: Instance): Roots {
  const { ffi, heap } = instance;
  const runtime = ffi.QTS_NewRuntime();
  ffi.QTS_RuntimeSetMaxStackSize(runtime, STACK_BYTES);
  ffi.QTS_RuntimeEnableInterruptHandler(runtime);
  heap.bytes.writeUInt32LE(instance.rejectionTracker, runtime + REJECTION_TRACKER_OFFSET);

  const argv = instance.malloc(4 * MAX_ARGUMENTS);
  const context = new Context(instance, ffi.QTS_NewContext(runtime, 0), argv);
  const host = ffi.QTS_NewObject(context.pointer);
  for (const [id, name] of [...HOST_FUNCTIONS, 'load', 'library', 'time'].entries()) {
    ffi.QTS_SetProp(
      context.pointer,
      host,
      context.string(name),
      ffi.QTS_NewFunction(context.pointer, name, 0, false, id),
    );
  }
  heap.bytes[runtime + STRIP_FLAGS_OFFSET] = STRIP_DEBUG;
  const [guest] = PRELUDE.map((name) => {
    const bundle = context.evaluate(guestBundle(name), name);
    const exported = context.call(bundle, host);
    context.free(bundle);
    return exported;
  }) as [number];
  heap.bytes[runtime + STRIP_FLAGS_OFFSET] = 0;
  return {
    runtime,
    context: context.pointer,
    host,
    argv,
    scratch: instance.malloc(2 * VALUE_BYTES),
    ...createInbox(instance, context),
    start: context.get(guest, 'start'),
    settle: context.get(guest, 'settle'),
    advance: context.get(guest, 'advance'),
    soonestDelay: context.get(guest, 'soonestDelay'),
    fire: context.get(guest, 'fire'),
    dueIn: context.get(guest, 'dueIn'),
    onRejection: context.get(guest, 'onRejection'),
  };
}

/** What the library is given for a part of a `Uint8Array`, and for text of each width. */
function libraryInputs(engine: Engine): string {
  const inputs: string[] = [];
  const library: Driver['library'] = (_name, input) => ({ value: inputs.push(String(input)) });
  engine.driver = { tick() {}, library } as Driver;
  engine.reset();
  engine.start(`(async () => { ${LIBRARY_OBJECT}; Uint8Array.of(0, 97).subarray(1).toHex(); btoa("é"); btoa("€") })`);
  return inputs.join();
}

/** Runs a script in a second instance, where it works only if each fact in `layout.ts` is true. */
async function proveLayout(base: BaseImage, booted: Heap): Promise<void> {
  const engine = await Engine.create(base, MIN_MEMORY_MB);
  const constants = Buffer.from(engine.heap.bytes.subarray(0, CONSTANTS_END));
  const run = (seed = Buffer.alloc(8, 1)): string[] => {
    let outcome: string[] = [];
    engine.driver = { tick() {}, now: () => 1234567, finish: (...texts) => void (outcome = texts) } as Driver;
    engine.reset(seed);
    engine.start(
      '(async () => { globalThis.kept = "x".repeat(1e6); Promise.reject(1); return [Math.random(), `${setTimeout}`, `at ${Date.now()}`] })',
    );
    while (engine.advance() === AGAIN);
    return outcome;
  };
  const [first, rejection] = run();
  const seed = Buffer.from('codemode');
  const isRefused = (): boolean => {
    engine.heap.limitBytes = 0;
    try {
      run();
      return false;
    } catch {
      return engine.heap.exhausted;
    }
  };
  const facts = {
    'the static data': [booted, engine.heap].every(({ bytes }) => constants.compare(bytes, 0, CONSTANTS_END) === 0),
    'the heap break': engine.heap.imageBytes > base.bytes.length + 900_000,
    'the random state': run(seed)[0]!.startsWith(`[${nextRandom(seed.readBigUInt64LE())[1]},`),
    'the clock': first!.includes('at 1234567'),
    'the strip flags': first!.includes('native code'),
    'the rejection tracker': Boolean(rejection),
    'text or bytes': libraryInputs(engine) === 'a,é,€',
    'the growth of the heap': isRefused(),
  };
  for (const [fact, holds] of Object.entries(facts)) {
    if (!holds) throw new Error(`This is not the pinned build of quickjs-emscripten: ${fact} has moved`);
  }
}

/** Boots QuickJS with the prelude, and copies out its image. */
export async function bootBaseImage(): Promise<BaseImage> {
  const module = await compileEngine('booting');
  const instance = await instantiate(module, MIN_MEMORY_MB, {
    call: () => 0,
    tick() {},
    now: Date.now,
    rejection() {},
  });
  const roots = runPrelude(instance);
  const bytes = Buffer.alloc(instance.heap.imageBytes);
  instance.heap.save((memory, address, offset, length) => memory.copy(bytes, offset, address, address + length));
  await proveLayout({ module, bytes, roots }, instance.heap);
  return { module: await compileEngine('serving'), bytes, roots };
}
