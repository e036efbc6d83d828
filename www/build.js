// Builds the package in www/dist/, and from it and the demo page the static site in dist/.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { cpSync, existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build, transform } from "esbuild";

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const copy = (from, to, options) => cpSync(path(from), path(to), { recursive: true, ...options });

function bundle(entry, outfile, { constants = {}, ...options } = {}) {
  const define = Object.entries(constants).map(([name, value]) => [name, JSON.stringify(value)]);
  return build({
    entryPoints: [path(entry)],
    outfile: path(outfile),
    define: Object.fromEntries(define),
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2022",
    ...options,
  });
}

/** From the header of a model file. */
function actsOf(file) {
  const bytes = readFileSync(path(file));
  const header = JSON.parse(bytes.subarray(8, 8 + Number(bytes.readBigUInt64LE())));
  return JSON.parse(header.__metadata__.actwise).acts.map(({ name }) => name);
}

function plugin(name, setup) {
  return { plugins: [{ name, setup }] };
}

const styles = plugin("styles as minified text", (builder) =>
  builder.onLoad({ filter: /\.css$/ }, async ({ path }) => {
    const { code } = await transform(readFileSync(path), { loader: "css", minify: true });
    return { contents: code, loader: "text" };
  }),
);
const bindings = plugin("each engine's bindings", (builder) =>
  builder.onResolve({ filter: /^#wasm\// }, (found) => ({
    path: path(`../target/${found.path.slice(1)}.js`),
  })),
);
const builtPackage = plugin("the package as a page gets it", (builder) =>
  builder.onResolve({ filter: /^actwise$/ }, () => ({ path: "./actwise.js", external: true })),
);

for (const folder of ["dist", "../dist"]) rmSync(path(folder), { recursive: true, force: true });

copy("../models", "dist/models", { filter: (file) => !file.endsWith(".adapter.safetensors") });
const generator = existsSync(path("../target/smollm.safetensors")) ? "smollm" : "ncm";
if (generator === "smollm") copy("../target/smollm.safetensors", "dist/models/smollm.safetensors");
for (const licence of ["LICENSE-MIT", "LICENSE-APACHE"]) copy(`../${licence}`, `dist/${licence}`);
const WASM_VERSIONS = {};
for (const backend of ["cpu", "webgpu"]) {
  const file = `wasm/${backend}_bg.wasm`;
  copy(`../target/${file}`, `dist/${file}`);
  const hash = createHash("sha256").update(readFileSync(path(`dist/${file}`)));
  WASM_VERSIONS[backend] = hash.digest("hex").slice(0, 16);
}
const DEFAULT_ACTS = actsOf(`dist/models/${generator}.safetensors`);
await bundle("src/actwise.ts", "dist/actwise.js", {
  constants: { DEFAULT_GENERATOR: generator, DEFAULT_ACTS },
  ...styles,
});
await bundle("src/worker/main.ts", "dist/worker.js", { constants: { WASM_VERSIONS }, ...bindings });
execFileSync(path("../node_modules/.bin/tsc"), ["--project", path("tsconfig.types.json")], {
  stdio: "inherit",
});

copy("dist", "../dist");
copy("public", "../dist");
const font = "../node_modules/@fontsource-variable/figtree";
copy(`${font}/files/figtree-latin-wght-normal.woff2`, "../dist/figtree.woff2");
copy(`${font}/LICENSE`, "../dist/LICENSE-FIGTREE");
await bundle("src/demo/main.ts", "../dist/demo.js", builtPackage);
await bundle("src/demo/speed.ts", "../dist/speed.js", builtPackage);
const PAGE_FILES = readdirSync(path("../dist")).filter((name) => name.includes("."));
await bundle("src/demo/offline.ts", "../dist/offline.js", {
  constants: { PAGE_FILES },
  format: "iife",
});
