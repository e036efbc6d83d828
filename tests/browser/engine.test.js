// The JavaScript API, and the two wasm builds against the native CPU.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import {
  assertSame,
  modelFlags,
  native,
  needsGenerator,
  open,
  openEngine,
  tinyModel,
} from "./harness.js";

const turns = [
  { speaker: "A", text: "How is the soup, José? 😀" },
  {
    speaker: "B",
    text: "the soup is good and the bread is good and the tea is near here",
    act: "inform",
  },
  { speaker: "B", text: "" },
  { speaker: "A", text: "Let’s go to the park." },
];

const PAPERS = ["judge", "cmb", "ncm"];
const FINE_TUNED = ["minilm", "minilm", "smollm"];

for (const [backend, tiny, models] of [
  ["cpu", false, PAPERS],
  ["cpu", false, FINE_TUNED],
  ["cpu", true, PAPERS],
  ["cpu", true, FINE_TUNED],
  ["webgpu", true, PAPERS],
  ["webgpu", true, FINE_TUNED],
]) {
  const name = `${backend} agrees with the native CPU on the ${tiny ? "tiny" : "shipped"} ${models}`;
  const realDefaults = !tiny && models === FINE_TUNED;
  test(name, realDefaults ? needsGenerator : {}, async (t) => {
    const { page } = await openEngine(t, backend, { gpu: backend === "webgpu", tiny, models });
    const [tagger, predictor, generator] = models;
    const tolerance = models === PAPERS ? 1e-4 : 5e-3;
    const call = (method, options) =>
      page.evaluate(([method, ...args]) => engine[method](...args), [method, turns, options]);

    const readers = modelFlags(tiny, tagger, predictor);
    assertSame(await call("tag"), native("tag", turns, ...readers).turns, tolerance);
    const { id: _, ...prediction } = native("predict", turns, ...readers);
    assertSame(await call("predict"), prediction, tolerance);
    // Rounding can tip a close choice among thousands of tokens, so that model gets a clear one.
    const act = realDefaults ? "directive" : undefined;
    for (const decode of realDefaults ? ["greedy"] : ["greedy", "sample", "beam", "rerank"]) {
      const flags = [...modelFlags(tiny, generator, tagger), "--decode", decode, "--seed", "5"];
      const { replies } = native("reply", turns, ...flags, ...(act ? ["--act", act] : []));
      assertSame(await call("reply", { decode, seed: 5, acts: act && [act] }), replies);
    }
    assert.equal(await page.evaluate(() => engine.backend), backend);
  });
}

test("the generator is fetched on the first reply, which streams and can be aborted", async (t) => {
  const { page, requests } = await openEngine(t, "cpu");
  assert.deepEqual(
    requests.filter((name) => name.startsWith("models/")),
    ["models/minilm.safetensors"],
  );
  const { aborted, streamed, replies } = await page.evaluate(async (turns) => {
    const stop = new AbortController();
    const stopping = engine.reply(turns, { signal: stop.signal, onText: () => stop.abort() });
    const aborted = await stopping.catch((error) => error.name);
    const streamed = [];
    const onText = ({ text }) => streamed.push(text);
    const options = { acts: ["question"], decode: "greedy", startsWith: "But wh", onText };
    return { aborted, streamed, replies: await engine.reply(turns, options) };
  }, turns);
  assert.equal(aborted, "AbortError");
  assert.ok(streamed.length >= 3 && streamed.every((text) => replies[0].text.startsWith(text)));
  assert.deepEqual(replies, [{ act: "question", text: streamed.at(-1), accepted: true }]);
  assert.match(replies[0].text, /^But wh[a-z]/);
});

test("a model keeps the role it was given, beside a default that could fill it", async (t) => {
  const { page } = await openEngine(t, "cpu", { models: ["minilm", "cmb"] });
  const { act, probs } = native("predict", turns, "--model", "cmb");
  assertSame(await page.evaluate((turns) => engine.predict(turns), turns), { act, probs });
});

test("bad input is refused by name, and the engine carries on", async (t) => {
  const { page } = await openEngine(t, "cpu");
  const outcomes = await page.evaluate(async (turns) => {
    const outcome = (call) =>
      call.then(
        () => "fine",
        (error) => `${error.code}: ${error.message}`,
      );
    const outcomes = await Promise.all(
      [
        engine.tag([]),
        engine.predict([{ speaker: "A" }]),
        engine.reply(turns, { acts: ["shout"] }),
        engine.tag([{ speaker: "A", text: "half an emoji \ud83d" }]),
        engine.predict([{ speaker: "A", text: "word ".repeat(200_000) }]),
      ].map(outcome),
    );
    engine.dispose();
    return [...outcomes, await outcome(engine.tag(turns))];
  }, turns);
  assert.deepEqual(outcomes, [
    "input: the dialogue has no turns",
    "input: missing field `text`",
    'input: unknown act "shout"; the acts are inform, question, directive, commissive',
    "fine",
    "fine",
    "disposed: the engine was disposed of",
  ]);
});

test("bad model files are refused by name", async (t) => {
  const good = readFileSync(tinyModel("judge"));
  const newer = good.toString("latin1").replace('format_version\\":1', 'format_version\\":9');
  const files = {
    absent: null,
    cut: good.subarray(0, -100),
    page: "<!doctype html><title>Home</title>",
    newer: Buffer.from(newer, "latin1"),
  };
  const { page } = await open(t, "blank.html", { files });
  for (const [tagger, message] of [
    ["absent", /^download: .*absent: the host answered 404/],
    ["cut", /^model: .*cut short/],
    ["page", /^model: .*not an Actwise model file/],
    ["models/cmb.safetensors", /^model: .*is not a tagger/],
    ["newer", /^model: .*format version 9/],
  ]) {
    const failure = await page.evaluate(async (tagger) => {
      const { load } = await import("./actwise.js");
      return load({ models: { tagger } }).catch((error) => `${error.code}: ${error.message}`);
    }, tagger);
    assert.match(failure, message);
  }
});

test("a WebGPU build that cannot start gives way to the CPU build", async (t) => {
  const files = { "wasm/webgpu_bg.wasm": null };
  const { page } = await openEngine(t, "webgpu", { gpu: true, tiny: true, files });
  assert.equal(await page.evaluate(() => engine.backend), "cpu");
  assert.equal(
    await page.evaluate(async (turns) => (await engine.predict(turns)).act, turns),
    "commissive",
  );
});

test("a GPU lost in mid-conversation gives way to the CPU build", async (t) => {
  // Keeps the worker's device within the test's reach.
  const spy = `const request = GPUAdapter.prototype.requestDevice;
    GPUAdapter.prototype.requestDevice = async function (...args) {
      return (self.device = await request.apply(this, args));
    };`;
  const worker = spy + readFileSync(new URL("../../dist/worker.js", import.meta.url));
  const { page } = await openEngine(t, "webgpu", {
    gpu: true,
    tiny: true,
    files: { "worker.js": worker },
  });
  const reply = () =>
    page.evaluate(async (turns) => [await engine.reply(turns), engine.backend], turns);
  const [before, backend] = await reply();
  assert.equal(backend, "webgpu");
  await page.workers()[0].evaluate(() => void setTimeout(() => self.device.destroy()));
  assert.deepEqual(await reply(), [before, "cpu"]);
});
