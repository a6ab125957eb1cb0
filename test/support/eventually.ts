import { setTimeout as sleep } from 'node:timers/promises';

/** Runs the assertions until they hold. The limit only keeps a broken test from hanging. */
export async function eventually(check, limitMs = 30_000) {
  const deadline = Date.now() + limitMs;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(25);
    }
  }
}
