/** The headless API: a set of models, and what can be asked of them. */

import { webgpuObstacle } from "./adapter.js";
import { type Assets, absolute, assetsIn } from "./assets.js";
import { type Builds, Host } from "./host.js";
import type { Calls, Question } from "./protocol.js";
import type { Listener } from "./shared.js";
import {
  type Act,
  ActwiseError,
  type Attended,
  asActwiseError,
  type Backend,
  type CallOptions,
  type LoadOptions,
  type Prediction,
  type Reply,
  type ReplyOptions,
  type Role,
  type TaggedTurn,
  type Turn,
} from "./types.js";

/** Set by the build: the acts of the default generator. */
declare const DEFAULT_ACTS: string[];

/** The most characters in `startsWith`, or in a turn written in an element. */
export const MAX_TEXT = 10_000;

/** Once WebGPU has failed on a page, no later engine tries it. */
let gpuFailure: string | undefined;

/** An engine's stay in one worker. */
interface Session {
  host: Host;
  builds: Builds;
  backend: Backend;
  /** Why WebGPU is not in use, if it was wanted. */
  reason: string | undefined;
  /** Aborting it ends the engine's calls, and lets go of its models. */
  life: AbortController;
  ready: Promise<void>;
}

/** Resolves once `tag` and `predict` work. The generator is fetched when first needed. */
export async function load(options: LoadOptions = {}): Promise<Engine> {
  const { backend = "auto", signal } = options;
  if (!["auto", "webgpu", "cpu"].includes(backend)) {
    throw new ActwiseError("input", `unknown backend "${backend}"; use auto, webgpu or cpu`);
  }
  if (!("Worker" in globalThis)) {
    throw new ActwiseError("device", "load() needs a browser; on a server, use the command line");
  }
  const reason =
    backend === "cpu"
      ? undefined
      : (gpuFailure ?? (await unlessAborted(webgpuObstacle(backend === "webgpu"), signal)));
  signal?.throwIfAborted();
  return Engine.open(reason ? "cpu" : backend === "auto" ? "both" : backend, reason, options);
}

export type { Engine };

class Engine {
  readonly #options: LoadOptions;
  readonly #assets: Assets;
  readonly #urls: { tagger: string; predictor: string | null; generator: string | null };
  readonly #onGenerator = this.#listener("generator");
  readonly #onEngine: Listener = (progress) => this.#options.onEngineProgress?.(progress);
  #session: Session;
  #acts: Act[] = [];
  #reach = 0;

  /** @internal */
  static async open(builds: Builds, reason: string | undefined, options: LoadOptions) {
    const engine = new Engine(builds, reason, options);
    try {
      await engine.#run(async () => {}, options.signal);
      return engine;
    } catch (error) {
      engine.dispose();
      throw error;
    }
  }

  private constructor(builds: Builds, reason: string | undefined, options: LoadOptions) {
    this.#options = options;
    this.#assets = assetsIn(options.assets);
    const { reader, generator: writer } = this.#assets;
    const { tagger, predictor, generator } = options.models ?? {};
    this.#urls = {
      tagger: absolute(tagger || reader),
      predictor: predictor === null ? null : absolute(predictor || reader),
      generator: generator === null ? null : absolute(generator || writer),
    };
    this.#session = this.#join(builds, reason);
  }

  /** `webgpu` while any of its models runs there. It becomes `cpu` if the GPU fails. */
  get backend(): Backend {
    return this.#session.backend;
  }

  /** Why the models run on the CPU, unless that was asked for. */
  get backendReason(): string | undefined {
    return this.#session.reason;
  }

  get acts(): readonly Act[] {
    return this.#acts;
  }

  /** How many of the latest turns decide the last one's tag, and the next act. */
  get reach(): number {
    return this.#reach;
  }

  /** Each turn's act, and the act likely to follow it. */
  tag(turns: readonly Turn[], options?: CallOptions): Promise<TaggedTurn[]> {
    return this.#read("tag", turns, options?.signal);
  }

  /** The act of the next turn. */
  predict(turns: readonly Turn[], options?: CallOptions): Promise<Prediction> {
    return this.#read("predict", turns, options?.signal);
  }

  /** Each turn's words, weighed as the predictor attends to them. Empty if it cannot say. */
  attention(turns: readonly Turn[], options?: CallOptions): Promise<Attended[][]> {
    return this.#read("attention", turns, options?.signal);
  }

  /** The next turn, written under each act. */
  async reply(turns: readonly Turn[], options: ReplyOptions = {}): Promise<Reply[]> {
    const { onText, signal, ...settings } = options;
    if ((settings.startsWith?.length ?? 0) > MAX_TEXT) {
      throw new ActwiseError("input", `startsWith is longer than ${MAX_TEXT} characters`);
    }
    const input = { ...this.#question(turns, "tagger"), settings: toJson(settings) };
    return this.#run(async (session, stop) => {
      const generator = await this.#holdGenerator(session, session.life.signal);
      return session.host.connection.call("reply", { ...input, generator }, stop, onText);
    }, signal);
  }

  /**
   * Fetches the generator now, so that the first reply need not wait for it. `signal` stops the
   * download, unless a reply or another engine has asked for it too.
   */
  async loadGenerator({ signal }: CallOptions = {}): Promise<void> {
    await this.#run(async (session, stop) => {
      const done = new AbortController();
      try {
        const generator = await this.#holdGenerator(session, AbortSignal.any([stop, done.signal]));
        const cast = this.#cast("tagger");
        await session.host.connection.call("checkGenerator", { cast, generator }, stop);
        await this.#holdGenerator(session, session.life.signal);
      } finally {
        done.abort();
      }
    }, signal);
  }

  /** Frees the models that no other engine uses. The worker ends with the last engine. */
  dispose(): void {
    this.#session.life.abort(new ActwiseError("disposed", "the engine was disposed of"));
  }

  #join(builds: Builds, reason: string | undefined): Session {
    const [host, life] = [Host.for(builds, this.#assets), new AbortController()];
    const { tagger, predictor } = this.#urls;
    const hold = (url: string, role: Role) =>
      host.model(url).hold(life.signal, this.#listener(role));
    const ready = Promise.all([
      host.runtime.hold(life.signal, this.#onEngine),
      hold(tagger, tagger === predictor ? "predictor" : "tagger"),
      predictor && hold(predictor, "predictor"),
    ]).then(async ([, { acts }]) => {
      const cast = this.#cast("tagger", "predictor");
      this.#reach = await host.connection.call("check", { cast }, life.signal);
      // A move to the CPU leaves them as they were.
      if (this.#acts.length === 0) this.#acts = acts;
    });
    if (builds !== "both") return { host, builds, backend: builds, reason, life, ready };
    return { host, builds, backend: "cpu", reason: "only replying may use the GPU", life, ready };
  }

  #listener(model: Role): Listener {
    return (progress) => this.#options.onProgress?.({ model, ...progress });
  }

  /** Returns its address. */
  async #holdGenerator(session: Session, until: AbortSignal): Promise<string> {
    const url = this.#urls.generator;
    if (!url) throw new ActwiseError("model", "no generator is loaded");
    const names = (acts: string[]) => `${acts.map((act) => act.toLowerCase()).sort()}`;
    // The worker would find this too, but only after the download.
    if (url === this.#assets.generator) {
      if (names(this.#acts.map(({ name }) => name)) !== names(DEFAULT_ACTS)) {
        throw new ActwiseError("model", "the default generator has other acts; name your own");
      }
    }
    const [{ host }, race] = [session, session.builds === "both"];
    const [, { gpu }] = await Promise.all([
      race && host.second().hold(until, this.#onEngine),
      host.model(url, race).hold(until, this.#onGenerator),
    ]);
    if (gpu) [session.backend, session.reason] = ["webgpu", undefined];
    else if (race) session.reason = "the CPU was faster than the GPU";
    return url;
  }

  #cast(...roles: Role[]): string {
    return toJson(roles.map((role) => [role, this.#urls[role]]).filter(([, url]) => url));
  }

  #question(turns: readonly Turn[], ...roles: Role[]): Question {
    return { cast: this.#cast(...roles), turns: toJson(turns) };
  }

  async #read<M extends "tag" | "predict" | "attention">(
    method: M,
    turns: readonly Turn[],
    signal: AbortSignal | undefined,
  ): Promise<Calls[M]["result"]> {
    const input = this.#question(turns, "tagger", "predictor");
    return this.#run(({ host }, stop) => host.connection.call(method, input, stop), signal);
  }

  /** Runs `task` once the worker is ready. If the GPU fails, runs it again on the CPU build. */
  async #run<T>(
    task: (session: Session, stop: AbortSignal) => Promise<T>,
    signal?: AbortSignal,
  ): Promise<T> {
    const session = this.#session;
    const stop = signal ? AbortSignal.any([session.life.signal, signal]) : session.life.signal;
    try {
      const started = session.ready.then(() => {
        stop.throwIfAborted();
        return task(session, stop);
      });
      return await unlessAborted(started, stop);
    } catch (error) {
      const broken = error instanceof ActwiseError && error.code === "device";
      if (session.builds === "cpu" || !broken) throw error;
      if (!session.life.signal.aborted) {
        gpuFailure = `WebGPU failed: ${error.message}`;
        session.host.connection.close(error);
        session.life.abort(error);
        this.#session = this.#join("cpu", gpuFailure);
      }
      return this.#run(task, signal);
    }
  }
}

/** As JSON, a framework's proxies cross to the worker too. */
function toJson(value: unknown): string {
  try {
    // Half of an emoji, as slicing a string leaves, is valid JavaScript but not valid Rust.
    return JSON.stringify(value ?? null, (_, part: unknown) =>
      typeof part === "string" ? part.toWellFormed() : part,
    );
  } catch (error) {
    throw new ActwiseError("input", asActwiseError(error).message);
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
