// Pages in a headless browser, and the native program to compare them with.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { chromium } from "playwright-core";
import { browsers } from "./browsers.js";
import { path, serve, tinyModel } from "./host.js";

/** How long a page may take over one step. Lower it to see a failure sooner. */
export const TIMEOUT_MS = Number(process.env.PAGE_TIMEOUT_MS ?? 300_000);
export const program = path("target/release/actwise");
/** The site's default, which is the papers' after a build with no network. */
export const GENERATOR = existsSync(path("dist/models/smollm.safetensors")) ? "smollm" : "ncm";
/** For a test of the fine-tuned generator itself. */
export const needsGenerator = {
  skip: GENERATOR !== "smollm" && "the site has no default generator",
};

export const html = (body) => `<!doctype html><html lang="en"><meta charset="utf-8">
  <meta name="viewport" content="width=device-width"><title>A site</title>
  <link rel="icon" href="icon.svg"><main><h1>A site</h1>${body}</main>`;

/** For `files`: the worker, after some code of the test's. */
export const workerAfter = (code) => ({
  "worker.js": `${code};\n${readFileSync(path("dist/worker.js"))}`,
});

const running = new Map();

/** Starting one takes longer than most tests, so it waits a moment for the next test to want it. */
async function borrowChromium(t, gpu) {
  const args = gpu
    ? ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"]
    : ["--disable-gpu"];
  const kept = running.get(gpu) ?? {};
  running.set(gpu, kept);
  clearTimeout(kept.closing);
  kept.browser ??= await chromium.launch({ executablePath: browsers.chromium, args });
  t.after(() => {
    kept.closing = setTimeout(() => running.delete(gpu) && kept.browser.close(), 500);
  });
  return kept.browser;
}

/**
 * A page with its own storage, in a Chromium that with `gpu` has a software WebGPU adapter.
 * `context` is for Playwright, and `init` runs before the page's scripts. `errors` gathers what is
 * left uncaught.
 */
export async function browse(t, address, { gpu, context, init } = {}) {
  const page = await (await borrowChromium(t, Boolean(gpu))).newPage(context);
  // A wait inside the page has no limit of its own.
  const deadline = setTimeout(() => page.close(), 3 * TIMEOUT_MS);
  t.after(() => {
    clearTimeout(deadline);
    return page.close();
  });
  page.setDefaultTimeout(TIMEOUT_MS);
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  if (init) await page.addInitScript(init);
  await page.goto(address);
  return { page, errors };
}

/** Serves the site and opens a page of it. The options are those of `serve` and `browse`. */
export async function open(t, address, options = {}) {
  const files = { "blank.html": html(""), ...options.files };
  const site = await serve(t, { ...options, files });
  return { ...site, ...(await browse(t, site.url + address, options)) };
}

/** Loads the engine as `window.engine` on a blank page, with the defaults or `options.models`. */
export async function openEngine(t, backend, options) {
  const site = await open(t, "blank.html", options);
  const [tagger, predictor, generator] = (options?.models ?? []).map(
    (name) => `models/${name}.safetensors`,
  );
  await site.page.evaluate(
    async (settings) => {
      window.engine = await (await import("./actwise.js")).load(settings);
    },
    { backend, models: { tagger, predictor, generator } },
  );
  return site;
}

export const modelFlags = (tiny, ...names) =>
  [...new Set(names)].flatMap((name) => ["--model", tiny ? tinyModel(name) : name]);

export function native(command, turns, ...flags) {
  const args = [command, "-", "--device", "cpu", ...flags];
  const input = JSON.stringify({ turns });
  return JSON.parse(execFileSync(program, args, { input }));
}

/** Numbers may differ by the tolerance between backends, and nothing else may. */
export function assertSame(found, expected, tolerance = 1e-4) {
  if (typeof expected === "number") {
    assert.ok(Math.abs(found - expected) <= tolerance, `${found} against ${expected}`);
  } else if (typeof expected === "object") {
    assert.deepEqual(Object.keys(found), Object.keys(expected));
    for (const key of Object.keys(expected)) assertSame(found[key], expected[key], tolerance);
  } else {
    assert.equal(found, expected);
  }
}
