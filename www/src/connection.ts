/** The page's end of one worker: calls in, promises out. */

import type { Calls, FromWorker, Method, ToWorker } from "./protocol";
import { ActwiseError } from "./types";

interface Pending {
  resolve(value: unknown): void;
  reject(error: unknown): void;
  onEvent?(event: unknown): void;
}

export class Connection {
  readonly #worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
  readonly #pending = new Map<number, Pending>();
  #lastId = 0;
  #closed: ActwiseError | undefined;

  constructor() {
    this.#worker.onmessage = ({ data }: MessageEvent<FromWorker>) => {
      const pending = this.#pending.get(data.id);
      if (data.kind === "error") pending?.reject(new ActwiseError(data.code, data.message));
      else if (data.kind === "event") pending?.onEvent?.(data.value);
      else pending?.resolve(data.value);
    };
    this.#worker.onerror = (event) => {
      event.preventDefault();
      this.close(new ActwiseError("device", event.message || "the worker could not start"));
    };
  }

  call<M extends Method>(
    method: M,
    input: Calls[M]["input"],
    onEvent?: (event: Calls[M]["event"]) => void,
    signal?: AbortSignal,
  ): Promise<Calls[M]["result"]> {
    const id = ++this.#lastId;
    const abort = () => {
      this.#send({ id, method: "abort" });
      this.#pending.get(id)?.reject(signal?.reason);
    };
    return new Promise<Calls[M]["result"]>((resolve, reject) => {
      if (this.#closed) throw this.#closed;
      signal?.throwIfAborted();
      signal?.addEventListener("abort", abort);
      this.#pending.set(id, { resolve, reject, ...(onEvent && { onEvent }) });
      this.#send({ id, method, input });
    }).finally(() => {
      this.#pending.delete(id);
      signal?.removeEventListener("abort", abort);
    });
  }

  /** Ends the worker. Calls still waiting, and later ones, fail with `reason`. */
  close(reason: ActwiseError): void {
    this.#closed ??= reason;
    this.#worker.terminate();
    for (const pending of this.#pending.values()) pending.reject(reason);
  }

  #send(message: ToWorker): void {
    this.#worker.postMessage(message);
  }
}
