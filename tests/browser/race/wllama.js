// In the page: wllama, which is llama.cpp.

import { LoggerWithoutDebug, Wllama } from "./node_modules/@wllama/wllama/esm/index.min.js";
import { promptOf } from "./prompt.js";

const address = (path) => new URL(path, location.href).href;

async function open(file, options) {
  const wasm = address("node_modules/@wllama/wllama/esm/wasm/wllama.wasm");
  const wllama = new Wllama(
    { default: wasm },
    { logger: LoggerWithoutDebug, suppressNativeLog: true },
  );
  wllama.setCompat(null);
  await wllama.loadModelFromUrl(address(`models/${file}.gguf`), {
    n_threads: 1,
    n_gpu_layers: 0,
    ...options,
  });
  return wllama;
}

export async function reader(bits) {
  const wllama = await open(`minilm-${bits}`, {
    embeddings: true,
    pooling_type: "mean",
    n_ctx: 512,
  });
  return (texts) => wllama.createEmbedding({ input: texts.at(-1) });
}

export async function writer(bits) {
  const wllama = await open(`smollm-${bits}`, { n_ctx: 2048, n_parallel: 4 });
  const complete = async (prompt, tokens) => {
    const settings = { max_tokens: tokens, temperature: 0, ignore_eos: true, cache_prompt: true };
    const { choices, usage } = await wllama.createCompletion({ prompt, ...settings });
    if (usage.completion_tokens !== tokens) throw new Error("another number of tokens came");
    return choices[0].text;
  };
  // Requests made together are decoded in one batch, each in a slot that keeps its history.
  return (texts, rows, tokens) =>
    Promise.all(Array.from({ length: rows }, () => complete(promptOf(texts), tokens)));
}
