// Assembles the static site in dist/ from the page, the wasm engines and the models.

import { cpSync, existsSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));

rmSync(path("../dist"), { recursive: true, force: true });
cpSync(path("public"), path("../dist"), { recursive: true });
cpSync(path("../models"), path("../dist/models"), {
  recursive: true,
  filter: (file) => !file.endsWith(".adapter.safetensors"),
});
const joined = path("../target/smollm.safetensors");
const generator = existsSync(joined) ? "smollm" : "ncm";
if (generator === "smollm") cpSync(joined, path("../dist/models/smollm.safetensors"));
cpSync(path("../target/wasm"), path("../dist/wasm"), {
  recursive: true,
  filter: (file) => !file.endsWith(".d.ts"),
});
await build({
  entryPoints: {
    actwise: path("src/actwise.ts"),
    worker: path("src/worker.ts"),
    demo: path("src/demo/main.ts"),
  },
  outdir: path("../dist"),
  define: { DEFAULT_GENERATOR: JSON.stringify(generator) },
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
});
