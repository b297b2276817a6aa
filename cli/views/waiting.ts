import { SECOND } from '../../lib/core/clock.ts';

/** A terminal has one line, which is rewritten. A log gets a new one each time, and so gets few. */
const PACE = {
  terminal: { after: SECOND, every: SECOND },
  log: { after: 5 * SECOND, every: 30 * SECOND },
};
const TICK = SECOND / 4;

interface Wait {
  readonly what: string;
  readonly since: number;
}

/** Says what a command has waited for the longest. That is also the outermost wait: a volume, and not one poll of it. */
export class Waits {
  /** The oldest first. */
  readonly #open = new Set<Wait>();
  readonly #pace: (typeof PACE)['log'];
  readonly #show: (line: string) => void;
  #shown: { readonly wait: Wait; readonly at: number } | undefined;

  /** `show` is given an empty line when the wait that it shows has ended. */
  constructor(output: keyof typeof PACE, show: (line: string) => void) {
    this.#pace = PACE[output];
    this.#show = show;
    setInterval(() => this.#tick(), TICK).unref();
  }

  /** Returns a function that ends the wait. */
  begin(what: string): () => void {
    const wait = { what, since: Date.now() };
    this.#open.add(wait);
    return () => {
      this.#open.delete(wait);
      if (this.#shown?.wait === wait) this.#show('');
    };
  }

  #tick(): void {
    const [wait] = this.#open;
    const now = Date.now();
    const { after, every } = this.#pace;
    if (!wait || now - wait.since < after) return;
    if (this.#shown && now - this.#shown.at < (this.#shown.wait === wait ? every : after)) return;
    this.#shown = { wait, at: now };
    this.#show(`Waiting ${Math.floor((now - wait.since) / SECOND)}s for ${wait.what}`);
  }
}
