// Downloading models, and keeping them on the device.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { open, workerAfter } from "./harness.js";
import { path, stalling, tinyModel } from "./host.js";
import { ASKED, heavy, withActs } from "./widgets.js";

const MODEL = readFileSync(tinyModel("minilm"));
const RETRAINED = withActs("minilm", ["agrees", "urges", "tells", "enquires"]);

/** A fresh visit that tags a turn with the model at `mine`. Returns the act, or the error. */
async function visit(page) {
  await page.reload();
  return page.evaluate(async (turns) => {
    const { load } = await import("./actwise.js");
    try {
      const engine = await load({ models: { tagger: "mine", predictor: "mine" } });
      return (await engine.tag(turns))[0].act;
    } catch (error) {
      return `${error.code}: ${error.message}`;
    }
  }, ASKED);
}

const kept = (page) =>
  page.evaluate(async () => {
    const keys = await (await caches.open("actwise")).keys();
    return keys.map(({ url }) => url.split("/").at(-1)).filter((name) => !name.endsWith(".wasm"));
  });

test("a download reports its progress, and an abort hangs up and keeps nothing", async (t) => {
  const [mine, writer] = [stalling(MODEL), stalling(readFileSync(tinyModel("smollm")))];
  const { page, files } = await open(t, "blank.html", { files: { mine, writer } });
  await page.evaluate(async () => {
    const { load } = await import("./actwise.js");
    window.halfway = () => {
      const stop = new AbortController();
      window.seen = [];
      window.onProgress = (progress) => {
        seen.push(progress);
        if (progress.loaded === progress.total >> 1) stop.abort();
      };
      return stop.signal;
    };
    window.start = (signal) =>
      load({
        models: { tagger: "mine", predictor: "mine", generator: "writer" },
        onProgress: (progress) => onProgress(progress),
        onEngineProgress: (progress) => Object.assign(window, { wasm: progress }),
        signal,
      });
  });
  assert.equal(await page.evaluate(() => start(halfway()).catch(({ name }) => name)), "AbortError");
  await mine.dropped;
  const progress = { model: "predictor", total: MODEL.length, cached: false };
  assert.deepEqual(await page.evaluate(() => [seen[0], seen.at(-1)]), [
    { ...progress, loaded: 0 },
    { ...progress, loaded: MODEL.length >> 1 },
  ]);
  assert.deepEqual(await kept(page), []);

  files.mine = MODEL;
  const stopped = await page.evaluate(async () => {
    window.onProgress = () => {};
    window.engine = await start();
    return engine.loadGenerator({ signal: halfway() }).catch(({ name }) => name);
  });
  assert.equal(stopped, "AbortError");
  await writer.dropped;
  assert.deepEqual(await kept(page), ["mine"]);
  assert.ok(await page.evaluate(() => wasm.loaded > 1e6 && wasm.loaded === wasm.total));

  files.writer = readFileSync(tinyModel("smollm"));
  assert.equal(await page.evaluate(async (turns) => (await engine.reply(turns)).length, ASKED), 4);
});

test("a cut-off download, or an index.html in a model's place, is never kept", async (t) => {
  const { page, files } = await open(t, "blank.html", { etag: true });
  const forever = { "cache-control": "max-age=31536000", etag: '"same"' };
  const answering = (body) => (_, response) => response.writeHead(200, forever).end(body);
  const cutOff = (_, response) => {
    response.writeHead(200, { ...forever, "content-length": MODEL.length });
    response.write(MODEL.subarray(0, 9000), () => response.socket.end());
  };
  for (const [answer, message] of [
    [cutOff, /^download: .*mine: it was cut off/],
    [answering(MODEL.subarray(0, -9000)), /^model: .*cut short/],
    [answering("<!doctype html><title>Home</title>"), /^model: .*not an Actwise model file/],
  ]) {
    files.mine = answer;
    assert.match(await visit(page), message);
    assert.deepEqual(await kept(page), []);
  }
  files.mine = answering(MODEL);
  assert.equal(await visit(page), "question");
  assert.deepEqual(await kept(page), ["mine"]);
});

test("an index.html in the engine's place is never kept, nor an engine past an upgrade", async (t) => {
  const replaced = { mine: MODEL, "wasm/cpu_bg.wasm": "<!doctype html>" };
  const { page, files, requests } = await open(t, "blank.html", { files: replaced });
  assert.match(await visit(page), /^device: cannot run .*cpu_bg\.wasm/);
  files["wasm/cpu_bg.wasm"] = undefined;
  assert.equal(await visit(page), "question");

  const upgraded = readFileSync(path("dist/worker.js"), "utf8").replace(
    /cpu:"\w{16}"/,
    'cpu:"next"',
  );
  files["worker.js"] = upgraded;
  requests.length = 0;
  assert.equal(await visit(page), "question");
  assert.deepEqual(heavy(requests), ["wasm/cpu_bg.wasm"]);
});

for (const validator of ["etag", "last-modified", "nothing"]) {
  test(`a new model at the same address is picked up, from a host that sends ${validator}`, async (t) => {
    const version = (body, day) => (_, response) => {
      const values = { etag: `"${day}"`, "last-modified": new Date(day * 864e5).toUTCString() };
      response.setHeader("cache-control", "max-age=31536000");
      if (values[validator]) response.setHeader(validator, values[validator]);
      response.end(body);
    };
    const { page, files, requests } = await open(t, "blank.html", {
      files: { mine: version(MODEL, 1) },
    });
    assert.equal(await visit(page), "question");
    requests.length = 0;
    assert.equal(await visit(page), "question");
    const asked = requests.filter((name) => name.endsWith("mine"));
    assert.deepEqual(asked, [validator === "nothing" ? "mine" : "HEAD mine"]);
    assert.deepEqual(heavy(requests), []);
    files.mine = version(RETRAINED, 2);
    assert.equal(await visit(page), "enquires");
  });
}

test("the kept copy serves through an outage, and a damaged one is replaced", async (t) => {
  const { page, files } = await open(t, "blank.html", { etag: true, files: { mine: MODEL } });
  assert.equal(await visit(page), "question");
  for (const outage of [
    (_, response) => response.writeHead(503).end(),
    (_, response) => response.destroy(),
    () => {},
  ]) {
    files.mine = outage;
    assert.equal(await visit(page), "question");
  }
  files.mine = null;
  assert.match(await visit(page), /the host answered 404/);

  files.mine = MODEL;
  await page.evaluate(async () => {
    const cache = await caches.open("actwise");
    for (const key of await cache.keys()) {
      await cache.put(key, new Response("damaged", await cache.match(key)));
    }
  });
  assert.equal(await visit(page), "question");
});

test("a full cache still works", async (t) => {
  const { page, url } = await open(t, "blank.html", { etag: true, files: { mine: MODEL } });
  const cdp = await page.context().newCDPSession(page);
  await cdp.send("Storage.overrideQuotaForOrigin", {
    origin: new URL(url).origin,
    quotaSize: 10_000,
  });
  assert.equal(await visit(page), "question");
  assert.deepEqual(await kept(page), []);
});

test("a forbidden or absent cache still works", async (t) => {
  const { page, files } = await open(t, "blank.html", { files: { mine: MODEL } });
  for (const code of [
    'CacheStorage.prototype.open = () => Promise.reject(new DOMException("", "SecurityError"))',
    "delete WorkerGlobalScope.prototype.caches",
  ]) {
    Object.assign(files, workerAfter(code));
    assert.equal(await visit(page), "question");
    assert.deepEqual(await kept(page), []);
  }
});
