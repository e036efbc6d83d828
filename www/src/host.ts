/** The one worker that a page's engines share on a backend, and the models loaded into it. */

import type { Assets } from "./assets.js";
import { Connection } from "./connection.js";
import type { Loaded } from "./protocol.js";
import { Shared } from "./shared.js";
import type { ActwiseError, Backend } from "./types.js";

/** With `both`, the CPU build tags and predicts, and a generator races in the WebGPU build. */
export type Builds = Backend | "both";

const hosts = new Map<string, Host>();

export class Host {
  readonly connection: Connection;
  /** The first wasm engine. The worker ends when nobody holds it. */
  readonly runtime: Shared<unknown>;
  readonly #assets: Assets;
  readonly #models = new Map<string, Shared<Loaded>>();
  #second: Shared<unknown> | undefined;

  static for(builds: Builds, assets: Assets): Host {
    const key = `${builds} ${assets.worker}`;
    const running = hosts.get(key);
    const first = builds === "webgpu" ? builds : "cpu";
    const host = running && !running.connection.closed ? running : new Host(key, first, assets);
    hosts.set(key, host);
    return host;
  }

  private constructor(key: string, backend: Backend, assets: Assets) {
    this.#assets = assets;
    this.connection = new Connection(assets.worker);
    this.runtime = this.#start(backend, (reason) => {
      this.connection.close(reason);
      if (hosts.get(key) === this) hosts.delete(key);
    });
  }

  /** The WebGPU build, beside the CPU one. Hold it before a model that is to race. */
  second(): Shared<unknown> {
    this.#second ??= this.#start("webgpu", () => {
      this.#second = undefined;
    });
    return this.#second;
  }

  model(url: string, race = false): Shared<Loaded> {
    const model =
      this.#models.get(url) ??
      new Shared((ended, onProgress) => {
        ended.addEventListener("abort", () => {
          this.#models.delete(url);
          // A worker that has ended holds nothing.
          this.connection.call("unload", { url }).catch(() => {});
        });
        return this.connection.call("load", { url, race }, ended, onProgress);
      });
    this.#models.set(url, model);
    return model;
  }

  #start(backend: Backend, onEnd: (reason: ActwiseError) => void): Shared<unknown> {
    return new Shared((ended, onProgress) => {
      ended.addEventListener("abort", () => onEnd(ended.reason));
      const url = this.#assets[backend];
      return this.connection.call("start", { backend, url }, ended, onProgress);
    });
  }
}
