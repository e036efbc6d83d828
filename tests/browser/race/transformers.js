// In the page: transformers.js on ONNX Runtime Web.

import {
  AutoModelForCausalLM,
  AutoTokenizer,
  cat,
  DynamicCache,
  env,
  ones,
  pipeline,
  Tensor,
} from "./node_modules/@huggingface/transformers/dist/transformers.min.js";
import { promptOf } from "./prompt.js";

// The build without WebGPU is its smallest and fastest.
const runtime = new URL("node_modules/onnxruntime-web/dist/ort-wasm-simd-threaded", location.href);
env.backends.onnx.wasm.wasmPaths = { mjs: `${runtime}.mjs`, wasm: `${runtime}.wasm` };
env.backends.onnx.wasm.numThreads = 1;
Object.assign(env, { allowRemoteModels: false, allowLocalModels: true, localModelPath: "models/" });

export async function reader(dtype) {
  const encode = await pipeline("feature-extraction", "minilm", { dtype, device: "wasm" });
  return (texts) => encode(texts.at(-1), { pooling: "mean" });
}

const batch = (ids, rows) =>
  new Tensor("int64", Array(rows).fill(ids).flat().map(BigInt), [rows, ids.length]);
const cacheOf = (entries, rows) =>
  new DynamicCache(
    Object.fromEntries(entries.map(([name, keys]) => [name, cat(Array(rows).fill(keys))])),
  );

export async function writer(dtype) {
  const tokenizer = await AutoTokenizer.from_pretrained("smollm");
  const model = await AutoModelForCausalLM.from_pretrained("smollm", { dtype, device: "wasm" });
  let kept = { ids: [], entries: [] };
  return async (texts, rows, tokens) => {
    // The history is read once, from where it was left, and then copied for each row.
    const ids = tokenizer.encode(promptOf(texts));
    const history = ids.slice(0, -1);
    if (!kept.ids.every((id, at) => id === history[at])) kept = { ids: [], entries: [] };
    if (kept.ids.length < history.length) {
      const outputs = await model.forward({
        input_ids: batch(history.slice(kept.ids.length), 1),
        attention_mask: ones([1, history.length]),
        past_key_values: kept.ids.length
          ? new DynamicCache(Object.fromEntries(kept.entries))
          : null,
      });
      const present = Object.entries(outputs).filter(([name]) => name.startsWith("present"));
      const entries = present.map(([name, keys]) => [
        name.replace("present", "past_key_values"),
        keys,
      ]);
      kept = { ids: history, entries };
    }
    const written = await model.generate({
      input_ids: batch(ids, rows),
      attention_mask: ones([rows, ids.length]),
      past_key_values: cacheOf(kept.entries, rows),
      min_new_tokens: tokens,
      max_new_tokens: tokens,
      do_sample: false,
    });
    if (written.dims[1] !== ids.length + tokens) throw new Error("another number of tokens came");
    return tokenizer.batch_decode(written.slice(null, [ids.length, null]));
  };
}
