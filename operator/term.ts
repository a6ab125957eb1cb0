import { setMaxListeners } from 'node:events';

/** One unbroken spell as the leader. All that a leader does stops with its signal. */
export class Term {
  readonly #controller = new AbortController();
  readonly signal = this.#controller.signal;
  #endsAt = 0;
  #timer?: NodeJS.Timeout;

  /** `endsAt` is on the clock of `performance.now()`. */
  constructor(endsAt: number) {
    // Every watch and request listens to it.
    setMaxListeners(0, this.signal);
    this.extend(endsAt);
  }

  /** Reads the clock too, since a process that was paused runs other code before its timers. */
  get active(): boolean {
    return !this.signal.aborted && performance.now() < this.#endsAt;
  }

  extend(endsAt: number): void {
    clearTimeout(this.#timer);
    this.#endsAt = endsAt;
    this.#timer = setTimeout(() => this.end(), endsAt - performance.now());
  }

  end(): void {
    clearTimeout(this.#timer);
    this.#controller.abort();
  }
}
