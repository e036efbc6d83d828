/** The page's end of one worker: calls in, promises out. */

import type { Calls, FromWorker, Method, ToWorker } from "./protocol.js";
import { spawn } from "./spawn.js";
import { ActwiseError, asActwiseError } from "./types.js";

interface Pending {
  resolve(value: unknown): void;
  reject(error: unknown): void;
  onEvent?(event: unknown): void;
}

export class Connection {
  readonly #worker: Worker | undefined;
  readonly #pending = new Map<number, Pending>();
  #lastId = 0;
  #closed: ActwiseError | undefined;

  constructor(url: string) {
    const refused =
      `the worker ${url} could not start; check that it is there, and that CORS and the ` +
      "Content-Security-Policy allow it";
    try {
      this.#worker = spawn(url);
    } catch (error) {
      this.close(new ActwiseError("device", `${refused} (${asActwiseError(error).message})`));
      return;
    }
    this.#worker.onmessage = ({ data }: MessageEvent<FromWorker>) => {
      const pending = this.#pending.get(data.id);
      if (data.kind === "error") pending?.reject(new ActwiseError(data.code, data.message));
      else if (data.kind === "event") pending?.onEvent?.(data.value);
      else pending?.resolve(data.value);
    };
    this.#worker.onerror = (event) => {
      event.preventDefault();
      this.close(new ActwiseError("device", event.message || refused));
    };
  }

  get closed(): boolean {
    return this.#closed !== undefined;
  }

  call<M extends Method>(
    method: M,
    input: Calls[M]["input"],
    signal?: AbortSignal,
    onEvent?: (event: Calls[M]["event"]) => void,
  ): Promise<Calls[M]["result"]> {
    const id = ++this.#lastId;
    const abort = () => {
      this.#send({ id, method: "abort" });
      this.#pending.get(id)?.reject(signal?.reason);
    };
    return new Promise<Calls[M]["result"]>((resolve, reject) => {
      signal?.throwIfAborted();
      if (this.#closed) throw this.#closed;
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
    this.#worker?.terminate();
    for (const pending of this.#pending.values()) pending.reject(reason);
  }

  #send(message: ToWorker): void {
    this.#worker?.postMessage(message);
  }
}
