type Callback = (...args: unknown[]) => unknown;

interface Timer {
  id: number;
  due: number;
  /** Set for a timer that repeats. */
  every?: number;
  callback: Callback;
  args: unknown[];
}

export const { now } = Date;

/** Soonest first. */
export const timers: Timer[] = [];
let lastId = 0;

function enqueue(timer: Timer): void {
  timers.splice(timers.findLastIndex((other) => other.due <= timer.due) + 1, 0, timer);
}

function schedule(callback: Callback, delay: unknown, args: unknown[], repeats: boolean): number {
  if (typeof callback !== 'function') throw new TypeError('A timer takes a function.');
  const wait = Math.max(Number(delay) || 0, repeats ? 1 : 0);
  enqueue({ id: ++lastId, due: now() + wait, every: repeats ? wait : undefined, callback, args });
  return lastId;
}

function clear(id: unknown): void {
  const index = timers.findIndex((timer) => timer.id === id);
  if (index !== -1) timers.splice(index, 1);
}

/** Runs the soonest timer. What it throws or rejects with is a rejection that nobody handles. */
export async function fire(): Promise<void> {
  const timer = timers.shift()!;
  if (timer.every) enqueue({ ...timer, due: now() + timer.every });
  await timer.callback(...timer.args);
}

export const timerGlobals = {
  setTimeout: (callback: Callback, delay?: unknown, ...args: unknown[]) => schedule(callback, delay, args, false),
  setInterval: (callback: Callback, delay?: unknown, ...args: unknown[]) => schedule(callback, delay, args, true),
  setImmediate: (callback: Callback, ...args: unknown[]) => schedule(callback, 0, args, false),
  clearTimeout: clear,
  clearInterval: clear,
  clearImmediate: clear,
  queueMicrotask: (callback: Callback) => void Promise.resolve().then(() => callback()),
};
