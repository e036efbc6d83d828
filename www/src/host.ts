/** The one worker that a page's engines share on a backend, and the models loaded into it. */

import type { Assets } from "./assets.js";
import { Connection } from "./connection.js";
import { Shared } from "./shared.js";
import type { Act, Backend } from "./types.js";

const hosts = new Map<string, Host>();

export class Host {
  readonly connection: Connection;
  /** The wasm engine. The worker ends when nobody holds it. */
  readonly runtime: Shared<unknown>;
  readonly #models = new Map<string, Shared<Act[]>>();

  static for(backend: Backend, assets: Assets): Host {
    const running = hosts.get(assets[backend]);
    const host = running && !running.connection.closed ? running : new Host(backend, assets);
    hosts.set(assets[backend], host);
    return host;
  }

  private constructor(backend: Backend, assets: Assets) {
    this.connection = new Connection(assets.worker);
    this.runtime = new Shared((ended, onProgress) => {
      ended.addEventListener("abort", () => {
        this.connection.close(ended.reason);
        if (hosts.get(assets[backend]) === this) hosts.delete(assets[backend]);
      });
      return this.connection.call("start", { backend, url: assets[backend] }, ended, onProgress);
    });
  }

  model(url: string): Shared<Act[]> {
    const model =
      this.#models.get(url) ??
      new Shared((ended, onProgress) => {
        ended.addEventListener("abort", () => {
          this.#models.delete(url);
          // A worker that has ended holds nothing.
          this.connection.call("unload", { url }).catch(() => {});
        });
        return this.connection.call("load", { url }, ended, onProgress);
      });
    this.#models.set(url, model);
    return model;
  }
}
