/** An element's engine: loaded step by step as it is needed, and stopped or retried on request. */

import { type Engine, load } from "../engine.js";
import {
  type ActwiseError,
  asActwiseError,
  type LoadOptions,
  type Role,
  type Transfer,
} from "../types.js";

interface Owner {
  options(): LoadOptions;
  onProgress(file: Role | "engine", progress: Transfer): void;
  onReady(engine: Engine): void;
  onError(error: ActwiseError): void;
  /** A step has ended, in whatever way. */
  onChange(): void;
}

export class Loader {
  engine: Engine | undefined;
  canReply = false;
  /** While it is paused, or has failed, it loads nothing more. */
  paused = false;
  failure: ActwiseError | undefined;
  /** The files of the step under way. */
  readonly transfers = new Map<string, Transfer>();
  readonly #owner: Owner;
  #step: AbortController | undefined;
  /** Kept until its successor is ready, so that the models they share are not loaded twice. */
  #outgoing: Engine | undefined;

  constructor(owner: Owner) {
    this.#owner = owner;
  }

  get busy(): boolean {
    return this.#step !== undefined;
  }

  /** Starts on the next thing that is missing. */
  need(generator: boolean): void {
    const { engine } = this;
    if (this.busy || this.paused || this.failure) return;
    if (!engine) void this.#take((signal) => this.#open(signal));
    else if (generator && !this.canReply) {
      void this.#take(async (signal) => {
        await engine.loadGenerator({ signal });
        this.canReply = this.engine === engine;
      });
    }
  }

  pause(): void {
    this.paused = true;
    this.#stop();
  }

  resume(): void {
    [this.paused, this.failure] = [false, undefined];
  }

  /** An engine that is `broken` is dropped, so that trying again starts afresh. */
  fail(error: ActwiseError, broken = error.code === "device"): void {
    if (broken) this.close();
    this.failure = error;
    this.#owner.onError(error);
  }

  /** The owner's options have changed. */
  replace(): void {
    this.#stop();
    this.#outgoing ??= this.engine;
    if (this.engine !== this.#outgoing) this.engine?.dispose();
    [this.engine, this.canReply, this.failure] = [undefined, false, undefined];
  }

  close(): void {
    this.replace();
    this.#dropOutgoing();
  }

  async #open(signal: AbortSignal): Promise<void> {
    const report = (file: Role | "engine", progress: Transfer) => {
      this.transfers.set(file, progress);
      this.#owner.onProgress(file, progress);
    };
    const engine = await load({
      ...this.#owner.options(),
      signal,
      onProgress: ({ model, ...progress }) => report(model, progress),
      onEngineProgress: (progress) => report("engine", progress),
    });
    if (signal.aborted) return engine.dispose();
    this.engine = engine;
    this.#owner.onReady(engine);
  }

  async #take(step: (signal: AbortSignal) => Promise<void>): Promise<void> {
    this.#step = new AbortController();
    const { signal } = this.#step;
    this.transfers.clear();
    try {
      await step(signal);
    } catch (error) {
      if (!signal.aborted) this.fail(asActwiseError(error));
    }
    if (!signal.aborted) this.#step = undefined;
    this.#owner.onChange();
    // The change may have begun another step, which is to find the outgoing generator still there.
    setTimeout(() => this.busy || this.#dropOutgoing());
  }

  #stop(): void {
    this.#step?.abort();
    this.#step = undefined;
  }

  #dropOutgoing(): void {
    this.#outgoing?.dispose();
    this.#outgoing = undefined;
  }
}
