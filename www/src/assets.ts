/** Where the worker, the wasm engines and the default models lie. */

import { ActwiseError } from "./types.js";

/** Set by the build: `smollm`, or `ncm` where the base checkpoint could not be fetched. */
declare const DEFAULT_GENERATOR: "smollm" | "ncm";

export type Assets = Record<"worker" | "cpu" | "webgpu" | "reader" | "generator", string>;

export function assetsIn(folder: string | URL | undefined): Assets {
  if (folder) {
    const base = absolute(`${folder}`.replace(/\/?$/, "/"));
    const at = (path: string) => new URL(path, base).href;
    return {
      worker: at("worker.js"),
      cpu: at("wasm/cpu_bg.wasm"),
      webgpu: at("wasm/webgpu_bg.wasm"),
      reader: at("models/minilm.safetensors"),
      generator: at(`models/${DEFAULT_GENERATOR}.safetensors`),
    };
  }
  // Bundlers copy a file, and mend its address, only where it is spelt out in this form.
  return {
    worker: new URL("./worker.js", import.meta.url).href,
    cpu: new URL("./wasm/cpu_bg.wasm", import.meta.url).href,
    webgpu: new URL("./wasm/webgpu_bg.wasm", import.meta.url).href,
    reader: new URL("./models/minilm.safetensors", import.meta.url).href,
    generator:
      DEFAULT_GENERATOR === "smollm"
        ? new URL("./models/smollm.safetensors", import.meta.url).href
        : new URL("./models/ncm.safetensors", import.meta.url).href,
  };
}

/** Reads an address as the page would. */
export function absolute(address: string | URL): string {
  const base = globalThis.document?.baseURI ?? location.href;
  if (!URL.canParse(address, base)) throw new ActwiseError("input", `"${address}" is no address`);
  return new URL(address, base).href;
}
