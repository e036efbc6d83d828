/** A file that is loaded once for all who hold it, and let go when the last of them does. */

import type { Transfer } from "./types.js";

export type Listener = (progress: Transfer) => void;

export class Shared<T> {
  readonly #holders = new Map<AbortSignal, Listener>();
  readonly #life = new AbortController();
  readonly #value: Promise<T>;
  #progress: Transfer | undefined;

  /** `ended` aborts when nobody holds the file any longer, or when opening it fails. */
  constructor(open: (ended: AbortSignal, onProgress: Listener) => Promise<T>) {
    this.#value = open(this.#life.signal, (progress) => {
      this.#progress = progress;
      for (const listener of new Set(this.#holders.values())) tell(listener, progress);
    });
    this.#value.catch((error: unknown) => this.#life.abort(error));
  }

  /** Holds the file until `until` aborts. To hold it again with that signal changes nothing. */
  hold(until: AbortSignal, onProgress: Listener): Promise<T> {
    if (!this.#holders.has(until)) {
      const isNew = ![...this.#holders.values()].includes(onProgress);
      this.#holders.set(until, onProgress);
      const release = () => {
        this.#holders.delete(until);
        if (this.#holders.size === 0) this.#life.abort(until.reason);
      };
      if (until.aborted) release();
      else until.addEventListener("abort", release, { signal: this.#life.signal });
      if (isNew && this.#progress) tell(onProgress, this.#progress);
    }
    return this.#value;
  }
}

/** One holder's mistake must not keep the news from the others. */
function tell(listener: Listener, progress: Transfer): void {
  try {
    listener(progress);
  } catch (error) {
    reportError(error);
  }
}
