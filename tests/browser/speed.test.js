// What keeps it fast and small, counted and never timed.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { counted, counting } from "./counting.js";
import { needsGenerator, open, openEngine, workerAfter } from "./harness.js";
import { path } from "./host.js";
import { ASKED, assign, CHAT, dialogue, embed, expected, heavy, offered } from "./widgets.js";

const FINE_TUNED = ["minilm", "minilm", "smollm"];

test("the CPU engine is 1 MB or less, gzipped", () => {
  const { length } = gzipSync(readFileSync(path("dist/wasm/cpu_bg.wasm")), { level: 9 });
  assert.ok(length <= 1e6, `${length} bytes`);
});

function watchMemory() {
  const { instantiate } = WebAssembly;
  WebAssembly.instantiate = async (...args) => {
    const made = await instantiate(...args);
    self.memory = made.instance.exports.memory;
    return made;
  };
}

test("the default models never stand in the engine's memory twice", needsGenerator, async (t) => {
  const files = workerAfter(`(${watchMemory})()`);
  const { page, requests } = await open(t, "blank.html", { etag: true, files });
  for (const downloads of [3, 0]) {
    await page.reload();
    requests.length = 0;
    const started = page.waitForEvent("worker");
    await page.evaluate(async (turns) => {
      window.engine = await (await import("./actwise.js")).load();
      await engine.reply(turns);
    }, ASKED);
    // A wasm memory never shrinks, so this is its peak.
    const bytes = await (await started).evaluate(() => self.memory.buffer.byteLength);
    assert.ok(bytes > 150e6 && bytes < 235e6, `${bytes} bytes`);
    assert.equal(heavy(requests).length, downloads);
  }
});

test("on WebGPU a step has few dispatches, one small read, and no shader to compile", async (t) => {
  const options = { gpu: true, tiny: true, models: FINE_TUNED, files: counting() };
  const { page } = await openEngine(t, "webgpu", options);
  await page.evaluate(() => engine.loadGenerator());
  const turns = dialogue("Let's go to the park.", "Sure.", "Where is it, and is it near here?");
  const reply = (settings) =>
    counted(page, () => page.evaluate((args) => engine.reply(...args), [turns, settings]));
  const [first, short, long] = [
    await reply({ tokens: 3 }),
    await reply({ tokens: 3 }),
    await reply({ tokens: 8 }),
  ];
  assert.equal(first.shaders + long.shaders, 0);
  const perStep = (name) => (long[name] - short[name]) / 5;
  assert.equal(perStep("reads"), 1);
  // Twenty tokens and their scores, for each of 24 candidates.
  assert.equal(perStep("bytesRead"), 24 * 20 * 8);
  // The tiny generator has two layers.
  assert.ok(
    perStep("dispatches") > 20 && perStep("dispatches") < 2 * 19 + 10,
    `${perStep("dispatches")}`,
  );
});

function passForReal() {
  Object.defineProperty(GPUAdapter.prototype, "info", {
    value: { architecture: "", description: "" },
  });
}

for (const [winner, slowed] of [
  ["cpu", [1000, 1]],
  ["webgpu", [1, 1000]],
]) {
  test(`auto fetches the WebGPU build only to reply, and takes ${winner} if it is faster`, async (t) => {
    // The GPU is timed first. This clock moves only as told, and only while the worker reads it.
    const clock = `const took = ${JSON.stringify(slowed)}; let [now, reads] = [0, 0];
      Date.now = () => (reads++ % 2 ? (now += took.shift()) : now);`;
    const files = { "worker.js": clock + counting()["worker.js"] };
    const { page, requests } = await openEngine(t, "auto", {
      gpu: true,
      tiny: true,
      init: passForReal,
      files,
    });
    await page.evaluate((turns) => engine.predict(turns), ASKED);
    assert.deepEqual(heavy(requests), ["models/minilm.safetensors", "wasm/cpu_bg.wasm"]);

    await page.evaluate(() => engine.loadGenerator());
    const acts = ["question", "inform"];
    const { dispatches } = await counted(page, async () => {
      const replies = await page.evaluate(
        ([turns, acts]) => engine.reply(turns, { acts }),
        [ASKED, acts],
      );
      assert.deepEqual(
        replies.map(({ act, text }) => ({ act, text })),
        expected(ASKED, { acts }),
      );
      assert.ok(replies.every((reply) => "accepted" in reply));
    });
    assert.deepEqual(
      [await page.evaluate(() => engine.backend), dispatches > 0],
      [winner, winner === "webgpu"],
    );
    assert.deepEqual([page.workers().length, heavy(requests).length], [1, 4]);
  });
}

test(
  "the likeliest act's suggestion can be picked while the others are being written",
  needsGenerator,
  async (t) => {
    const { page } = await embed(t, CHAT);
    const chat = page.locator("actwise-chat");
    await chat.evaluate(({ shadowRoot }) => {
      window.seen = new Set();
      const waiting = () =>
        [...shadowRoot.querySelectorAll(".reply")].map((button) => button.ariaDisabled);
      new MutationObserver(() => seen.add(`${waiting()}`)).observe(shadowRoot, {
        subtree: true,
        attributes: true,
      });
    });
    await assign(chat, { turns: ASKED });
    await offered(chat);
    assert.ok(await page.evaluate(() => seen.has("false,true,true,true")));
  },
);

test("the benchmark page times the CPU, and never a software adapter", async (t) => {
  const { page, errors, requests } = await open(t, "speed.html", { gpu: true, tiny: true });
  await page.getByRole("button", { name: "Run the benchmark" }).click();
  await page
    .getByText("WebGPU was not timed: the only WebGPU adapter is a software one.")
    .waitFor();
  const column = async (n) =>
    (await page.locator(`tbody td:nth-of-type(${n})`).allTextContents()).join();
  assert.match(await column(1), /^(,?[\d.]+ ms){5}$/);
  assert.equal(await column(2), "–,–,–,–,–");
  assert.deepEqual([errors, heavy(requests).includes("wasm/webgpu_bg.wasm")], [[], false]);
});
