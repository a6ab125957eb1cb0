import type { Job } from './job.ts';

/** Jobs that wait for a worker. Callers take turns, so one with a long queue delays only itself. */
export class FairQueue {
  /** By subject, in the order of their turns. In each line the oldest job is first. */
  readonly #lines = new Map<string, Set<Job>>();
  #size = 0;

  get size(): number {
    return this.#size;
  }

  add(job: Job): void {
    const line = this.#lines.get(job.subject);
    if (line) line.add(job);
    else this.#lines.set(job.subject, new Set([job]));
    this.#size++;
  }

  /** Puts jobs that had left the queue back in the places that their age gives them. */
  restore(jobs: Job[]): void {
    for (const job of jobs) this.add(job);
    for (const subject of new Set(jobs.map((job) => job.subject))) {
      this.#lines.set(subject, new Set([...this.#lines.get(subject)!].sort((a, b) => a.queuedAt - b.queuedAt)));
    }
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
    return line && { length: line.size, since: line.values().next().value!.queuedAt };
  }

  /** Offers each caller's oldest job in turn, until `place` takes no more. */
  offer(place: (job: Job) => boolean): void {
    // A line that is served goes to the back of the map, where this loop comes to it again.
    for (const [subject, line] of this.#lines) {
      const job = line.values().next().value!;
      if (!place(job)) continue;
      this.delete(job);
      if (this.#lines.delete(subject)) this.#lines.set(subject, line);
    }
  }
}
