import type { Job } from './job.ts';

/** Jobs that wait for a worker. Callers take turns, so one with a long queue delays only itself. */
export class FairQueue {
  /** By subject, in the order of their turns; each job with the time at which it came. */
  readonly #lines = new Map<string, Map<Job, number>>();
  #size = 0;

  get size(): number {
    return this.#size;
  }

  add(job: Job, now: number): void {
    let line = this.#lines.get(job.subject);
    if (!line) this.#lines.set(job.subject, (line = new Map()));
    line.set(job, now);
    this.#size++;
  }

  has(job: Job): boolean {
    return this.#lines.get(job.subject)?.has(job) ?? false;
  }

  delete(job: Job): boolean {
    const line = this.#lines.get(job.subject);
    if (!line?.delete(job)) return false;
    if (line.size === 0) this.#lines.delete(job.subject);
    this.#size--;
    return true;
  }

  /** How many jobs of this caller wait, and since when the oldest does. */
  lineOf(subject: string): { length: number; since: number } | undefined {
    const line = this.#lines.get(subject);
    return line && { length: line.size, since: line.values().next().value! };
  }

  /** Offers each caller's oldest job in turn, until `place` takes no more. */
  offer(place: (job: Job, since: number) => boolean): void {
    // A line that is served goes to the back of the map, where this loop comes to it again.
    for (const [subject, line] of this.#lines) {
      const [job, since] = line.entries().next().value!;
      if (!place(job, since)) continue;
      this.delete(job);
      if (this.#lines.delete(subject)) this.#lines.set(subject, line);
    }
  }
}
