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
  workerAfter,
} from "./harness.js";
import { tinyModel } from "./host.js";
import { heavy } from "./widgets.js";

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
    const attended = await call("attention");
    const sums = attended.map((words) => words.reduce((sum, { weight }) => sum + weight, 0));
    assertSame(
      sums,
      attended.map((words) => Math.sign(words.length)),
    );
    assert.equal(attended.length, turns.length);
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
  const { page, requests } = await openEngine(t, "cpu", { tiny: true });
  await page.evaluate((turns) => Promise.all([engine.tag(turns), engine.predict(turns)]), turns);
  assert.deepEqual(heavy(requests), ["models/minilm.safetensors", "wasm/cpu_bg.wasm"]);
  const { aborted, streamed, replies } = await page.evaluate(async (turns) => {
    const stop = new AbortController();
    const stopping = engine.reply(turns, { signal: stop.signal, onText: () => stop.abort() });
    const aborted = await stopping.catch((error) => error.name);
    const streamed = [];
    const onText = ({ text }) => streamed.push(text);
    const options = { acts: ["question"], decode: "greedy", startsWith: "Wh", onText };
    return { aborted, streamed, replies: await engine.reply(turns, options) };
  }, turns);
  assert.equal(aborted, "AbortError");
  assert.ok(streamed.length >= 3 && streamed.every((text) => replies[0].text.startsWith(text)));
  assert.deepEqual(replies, [{ act: "question", text: streamed.at(-1), accepted: true }]);
  assert.match(replies[0].text, /^Wh[a-z]/);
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
        engine.reply(turns, { startsWith: "word ".repeat(200_000) }),
        engine.tag(new Proxy(turns, {})),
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
    "input: startsWith is longer than 10000 characters",
    "fine",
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

test("an engine may do without a predictor or a generator", async (t) => {
  const { page, requests } = await open(t, "blank.html", { tiny: true });
  const [tagged, ...refusals] = await page.evaluate(async (turns) => {
    const models = { tagger: "models/judge.safetensors", predictor: null, generator: null };
    const engine = await (await import("./actwise.js")).load({ models });
    const calls = [engine.tag(turns), engine.predict(turns), engine.reply(turns)];
    return Promise.all(calls.map((call) => call.catch(({ message }) => message)));
  }, turns);
  const wanted = native("tag", turns, ...modelFlags(true, "judge", "cmb")).turns;
  assertSame(
    tagged,
    wanted.map(({ next: _, ...turn }) => turn),
  );
  assert.deepEqual(refusals, ["no predictor is loaded", "no generator is loaded"]);
  assert.deepEqual(heavy(requests), ["models/judge.safetensors", "wasm/cpu_bg.wasm"]);
});

test("calls that are aborted while the worker is busy are never run", async (t) => {
  const files = workerAfter(`const post = postMessage;
    self.answers = 0;
    self.postMessage = (message) => post(message, void (answers += Boolean(message.value?.probs)))`);
  const { page } = await openEngine(t, "cpu", { files });
  const outcomes = await page.evaluate(async () => {
    const draft = (at) => [{ speaker: "A", text: "word ".repeat(200 + at) }];
    const calls = [engine.predict(draft(0))];
    for (let at = 1; at <= 20; at++) {
      const stop = new AbortController();
      calls.push(engine.predict(draft(at), { signal: stop.signal }));
      await new Promise((sent) => setTimeout(sent));
      stop.abort();
    }
    calls.push(engine.predict(draft(21)));
    return (await Promise.allSettled(calls)).map(({ reason }) => reason?.name ?? "answered");
  });
  assert.deepEqual(
    [outcomes[0], outcomes[1], outcomes[21]],
    ["answered", "AbortError", "answered"],
  );
  const answers = await page.workers()[0].evaluate(() => self.answers);
  assert.ok(answers >= 2 && answers <= 8, `${answers} of 22 were run`);
});
