// A plain static host on the loopback address, whose files a test can replace or spoil.

import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const path = (relative) => fileURLToPath(new URL(`../../${relative}`, import.meta.url));
export const tinyModel = (name) => path(`tests/fixtures/v1/${name}.safetensors`);

const SUB_PATH = "/some/sub-path/";
const TYPES = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".mjs": "text/javascript",
  ".css": "text/css",
  ".svg": "image/svg+xml",
};

/**
 * Serves `root` under a sub-path, with `headers` and a content type, though not wasm's. With
 * `tiny`, the tiny models stand in for the shipped ones. With `etag`, each file has one.
 * `files` replaces files, and may be changed later: null removes one, and a function answers for it.
 * `requests` lists the names that were asked for, with "HEAD " before them where that was all.
 */
export async function serve(t, { root = path("dist"), files = {}, headers, tiny, etag } = {}) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const name = new URL(request.url, "http://host").pathname.replace(SUB_PATH, "") || "index.html";
    requests.push(request.method === "HEAD" ? `HEAD ${name}` : name);
    response.setHeaders(new Headers(headers));
    if (typeof files[name] === "function") return files[name](request, response);
    const model = tiny && name.match(/^models\/(\w+)\.safetensors/)?.[1];
    const stored = () => readFile(model ? tinyModel(model) : join(root, name)).catch(() => null);
    const body = files[name] === undefined ? await stored() : files[name];
    response.statusCode = body === null ? 404 : 200;
    response.setHeader("content-type", TYPES[extname(name)] ?? "application/octet-stream");
    if (etag && body)
      response.setHeader("etag", `"${createHash("sha1").update(body).digest("hex")}"`);
    response.end(body);
  });
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
  const stop = () => server.close().closeAllConnections();
  t.after(stop);
  return { url: `http://127.0.0.1:${server.address().port}${SUB_PATH}`, requests, files, stop };
}

/** For `files`: sends the first half of `body`. `dropped` resolves if the browser then hangs up. */
export function stalling(body) {
  const answer = (_, response) => {
    response.setHeader("content-length", body.length);
    response.on("close", hungUp);
    response.write(body.subarray(0, body.length >> 1));
  };
  let hungUp;
  answer.dropped = new Promise((resolve) => {
    hungUp = resolve;
  });
  return answer;
}
