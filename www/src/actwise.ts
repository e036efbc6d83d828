/** Actwise's JavaScript API. */

import { Connection } from "./connection";
import type { Started } from "./protocol";
import {
  type Act,
  ActwiseError,
  type Backend,
  type LoadOptions,
  type Prediction,
  type Reply,
  type ReplyOptions,
  type Role,
  type TaggedTurn,
  type Turn,
} from "./types";

export type * from "./types";
export { ActwiseError } from "./types";
export type { Engine };

/** Set by the build: `smollm`, or `ncm` where the base checkpoint could not be fetched. */
declare const DEFAULT_GENERATOR: string;

const DEFAULT_MODELS: Record<Role, string> = {
  tagger: "minilm",
  predictor: "minilm",
  generator: DEFAULT_GENERATOR,
};

/** One worker, and what has been loaded into it. */
interface Session {
  connection: Connection;
  wish: Backend | "auto";
  ready: Promise<void>;
  started?: Started;
  generator?: Promise<Act[]> | undefined;
}

/** Resolves once `tag` and `predict` work. The generator is fetched when first needed. */
export async function load(options: LoadOptions = {}): Promise<Engine> {
  const { backend = "auto", signal } = options;
  if (!["auto", "webgpu", "cpu"].includes(backend)) {
    throw new ActwiseError("input", `unknown backend "${backend}"; use auto, webgpu or cpu`);
  }
  signal?.throwIfAborted();
  return Engine.open(backend, options);
}

class Engine {
  readonly #options: LoadOptions;
  #session: Session;
  #acts: Act[] = [];
  #gpuFailure: string | undefined;
  #disposed = false;

  static async open(backend: Backend | "auto", options: LoadOptions): Promise<Engine> {
    const engine = new Engine(backend, options);
    try {
      await engine.#run(async () => {}, options.signal);
      return engine;
    } catch (error) {
      engine.dispose();
      throw error;
    }
  }

  private constructor(backend: Backend | "auto", options: LoadOptions) {
    this.#options = options;
    this.#session = this.#connect(backend);
  }

  /** Where the models run now. It becomes `cpu` if the GPU fails. */
  get backend(): Backend {
    return this.#session.started?.backend ?? "cpu";
  }

  /** Why the models run on the CPU, unless that was asked for. */
  get backendReason(): string | undefined {
    return this.#gpuFailure ?? this.#session.started?.reason;
  }

  get acts(): readonly Act[] {
    return this.#acts;
  }

  /** Each turn's act, and the act likely to follow it. */
  tag(turns: Turn[]): Promise<TaggedTurn[]> {
    return this.#run(({ connection }) => connection.call("tag", { turns }));
  }

  /** The act of the next turn. */
  predict(turns: Turn[]): Promise<Prediction> {
    return this.#run(({ connection }) => connection.call("predict", { turns }));
  }

  /** The next turn, written under each act. */
  reply(turns: Turn[], { onText, signal, ...settings }: ReplyOptions = {}): Promise<Reply[]> {
    return this.#run(async (session) => {
      await this.#generator(session);
      return session.connection.call("reply", { turns, settings }, onText, signal);
    }, signal);
  }

  /** Fetches the generator now, so that the first reply need not wait for it. */
  async loadGenerator(): Promise<void> {
    await this.#run((session) => this.#generator(session));
  }

  /** Ends the worker and frees the models. */
  dispose(): void {
    this.#disposed = true;
    this.#session.connection.close(new ActwiseError("disposed", "the engine was disposed of"));
  }

  #connect(wish: Backend | "auto"): Session {
    const connection = new Connection();
    const ready = connection.call("start", { backend: wish }).then(async (started) => {
      session.started = started;
      const shared = this.#address("tagger") === this.#address("predictor");
      [this.#acts] = await Promise.all(
        shared
          ? [this.#load(connection, "predictor", "tagger")]
          : [this.#load(connection, "tagger"), this.#load(connection, "predictor")],
      );
    });
    const session: Session = { connection, wish, ready };
    return session;
  }

  #address(role: Role): string {
    const chosen = this.#options.models?.[role];
    return chosen
      ? new URL(chosen, globalThis.document?.baseURI ?? location.href).href
      : new URL(`models/${DEFAULT_MODELS[role]}.safetensors`, import.meta.url).href;
  }

  #load(connection: Connection, ...roles: [Role, ...Role[]]): Promise<Act[]> {
    const url = this.#address(roles[0]);
    return connection.call("load", { roles, url }, this.#options.onProgress);
  }

  #generator(session: Session): Promise<Act[]> {
    session.generator ??= this.#load(session.connection, "generator").catch((error: unknown) => {
      // The next reply tries the download again.
      session.generator = undefined;
      throw error;
    });
    return session.generator;
  }

  /** Runs `task` once the worker is ready. If the GPU fails, runs it again on the CPU build. */
  async #run<T>(task: (session: Session) => Promise<T>, signal?: AbortSignal): Promise<T> {
    const session = this.#session;
    try {
      return await unlessAborted(
        session.ready.then(() => task(session)),
        signal,
      );
    } catch (error) {
      const onCpu = session.wish === "cpu" || session.started?.backend === "cpu";
      if (onCpu || this.#disposed || !(error instanceof ActwiseError) || error.code !== "device") {
        throw error;
      }
      if (this.#session === session) {
        this.#gpuFailure = `WebGPU failed: ${error.message}`;
        session.connection.close(error);
        this.#session = this.#connect("cpu");
      }
      return this.#run(task, signal);
    }
  }
}

function unlessAborted<T>(promise: Promise<T>, signal?: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal?.reason);
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort);
    promise.then(resolve, reject).finally(() => signal?.removeEventListener("abort", abort));
  });
}
