// A plain static host for dist/, a headless Chromium, and the native program to compare with.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";
import { executablePath } from "./chromium.js";

const path = (relative) => fileURLToPath(new URL(`../../${relative}`, import.meta.url));
export const program = path("target/release/actwise");
export const tinyModel = (name) => path(`tests/fixtures/v1/${name}.safetensors`);
/** For a test of the default generator, which a build with no network lacks. */
export const needsGenerator = {
  skip: !existsSync(path("dist/models/smollm.safetensors")) && "the site has no default generator",
};

const SUB_PATH = "/some/sub-path/";
const TYPES = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".css": "text/css",
  ".svg": "image/svg+xml",
};

/**
 * Opens a page of the site, which is served under a sub-path with no header but a content type,
 * and not even that for wasm. `files` replaces files; null removes one. With `gpu`, the browser
 * has a software WebGPU adapter. With `tiny`, the tiny models stand in for the shipped ones.
 */
export async function open(t, address, { gpu = false, tiny = false, files = {} } = {}) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const name = new URL(request.url, "http://host").pathname.replace(SUB_PATH, "") || "index.html";
    requests.push(name);
    const model = tiny && name.match(/^models\/(\w+)/)?.[1];
    const stored = () =>
      readFile(model ? tinyModel(model) : path(`dist/${name}`)).catch(() => null);
    const replaced =
      name === "blank.html" ? "<!doctype html><link rel=icon href=data:,>" : files[name];
    const body = replaced === undefined ? await stored() : replaced;
    response.statusCode = body === null ? 404 : 200;
    response.setHeader("content-type", TYPES[extname(name)] ?? "application/octet-stream");
    response.end(body);
  });
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
  t.after(() => server.close().closeAllConnections());

  const args = gpu
    ? ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"]
    : ["--disable-gpu"];
  const browser = await chromium.launch({ executablePath, args });
  t.after(() => browser.close());
  const page = await browser.newPage();
  page.setDefaultTimeout(300_000);
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  await page.goto(`http://127.0.0.1:${server.address().port}${SUB_PATH}${address}`);
  return { page, requests, errors };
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
