// The demo page, used as a visitor would use it.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { modelFlags, native, open, tinyModel } from "./harness.js";

async function say(page, text) {
  await page.getByLabel("Next turn", { exact: true }).fill(text);
  await page.keyboard.press("Enter");
}

/** Waits until the replies can be picked, and reads them. */
async function offered(page) {
  await page.locator(".reply:enabled").first().waitFor();
  return page.locator(".reply").evaluateAll((cards) =>
    cards.map((card) => ({
      act: card.querySelector(".act").textContent,
      chance: Number.parseFloat(card.querySelector(".chance").textContent),
      text: card.querySelector(".text").textContent,
    })),
  );
}

const likeliest = (replies) => replies.reduce((a, b) => (b.chance > a.chance ? b : a));

for (const [build, address, options, status] of [
  ["cpu", "", {}, "Running on the CPU (WebAssembly SIMD)"],
  ["webgpu", "?backend=webgpu", { gpu: true, tiny: true }, "Running on WebGPU"],
]) {
  test(`a typed turn gets its act, a prediction and replies on the ${build} build`, async (t) => {
    const { page, requests, errors } = await open(t, address, options);
    await say(page, "Where is the station?");
    const replies = await offered(page);
    assert.equal(await page.locator("#turns .act").textContent(), "question");
    assert.equal(likeliest(replies).act, "inform");
    assert.ok(Math.abs(replies.reduce((sum, { chance }) => sum + chance, 0) - 100) <= 2);
    assert.equal(replies.length, 4);
    for (const { text } of replies) assert.match(text, /^[A-Z].*[.?!]$/);

    const loaded = [...requests];
    await page.locator(".reply[data-act=directive]").click();
    const next = await offered(page);
    const { text } = replies.find(({ act }) => act === "directive");
    const turns = [
      { speaker: "A", text: "Where is the station?" },
      { speaker: "B", text, act: "directive" },
    ];
    assert.deepEqual(
      await page.locator("#turns .text").allTextContents(),
      turns.map((turn) => turn.text),
    );
    const { probs } = native("predict", turns, ...modelFlags(options.tiny, "minilm"));
    for (const { act, chance } of next) assert.ok(Math.abs(chance - 100 * probs[act]) <= 1, act);

    assert.equal(await page.locator("#status").textContent(), status);
    assert.deepEqual(
      requests.filter((name) => name.endsWith(".wasm")),
      [`wasm/${build}_bg.wasm`],
    );
    assert.deepEqual(requests, loaded, "talking makes no request");
    assert.deepEqual(errors, []);
  });
}

test("a software adapter is never chosen, and the page says why", async (t) => {
  const { page, requests } = await open(t, "", { gpu: true, tiny: true });
  await page.getByText("Running on the CPU").waitFor();
  assert.match(await page.locator("#status-detail").textContent(), /software/);
  assert.ok(!requests.some((name) => name.includes("webgpu")));
});

test("turns sent in a hurry end with replies to the last, and markup stays text", async (t) => {
  const { page } = await open(t, "", {
    tiny: true,
    files: { "models/ncm.safetensors": readFileSync(tinyModel("smollm")) },
  });
  const texts = ["<img src=x onerror=alert(1)>", "Hello.", "Would you like some tea?"];
  for (const text of texts) await say(page, text);
  const turns = texts.map((text, at) => ({ speaker: "AB"[at % 2], text }));
  const replies = (await offered(page)).map(({ act, text }) => ({ act, text }));
  const expected = native("reply", turns, ...modelFlags(true, "smollm", "minilm")).replies;
  assert.deepEqual(
    replies,
    expected.map(({ act, text }) => ({ act, text })),
  );
  for (const { act, accepted } of expected) {
    assert.equal(await page.locator(`.reply[data-act=${act}] .doubt`).isHidden(), accepted, act);
  }
  assert.deepEqual(await page.locator("#turns .text").allTextContents(), texts);

  await page.getByText("Start again").click();
  assert.equal(await page.locator("#turns li, .reply:enabled").count(), 0);
});

test("a missing model is reported on the page", async (t) => {
  const { page, errors } = await open(t, "", { files: { "models/minilm.safetensors": null } });
  await page
    .getByRole("alert")
    .getByText(/minilm\.safetensors: the host answered 404/)
    .waitFor();
  assert.equal(await page.locator("#status").textContent(), "Not running");
  assert.deepEqual(errors, []);
});
