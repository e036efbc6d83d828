// Every way in which WebGPU lets a page down ends on the CPU, with the conversation intact.

import assert from "node:assert/strict";
import { test } from "node:test";
import { workerAfter } from "./harness.js";
import { ASKED, assign, dialogue, embed, expected, heavy, offered, say } from "./widgets.js";

const running = (element) =>
  element.evaluate(({ engine }) => [engine.backend, engine.backendReason]);
const chatOn = (backend) => `<actwise-chat backend="${backend}"></actwise-chat>`;

function withoutTimestamps() {
  const { has } = GPUSupportedFeatures.prototype;
  GPUSupportedFeatures.prototype.has = function (name) {
    return name !== "timestamp-query" && has.call(this, name);
  };
}

for (const [backend, options, reason] of [
  ["webgpu", { init: "delete Navigator.prototype.gpu" }, "this browser has no WebGPU"],
  ["webgpu", {}, "WebGPU found no adapter"],
  ["webgpu", { gpu: true, init: withoutTimestamps }, "the WebGPU adapter lacks timestamp-query"],
  ["auto", { gpu: true }, "the only WebGPU adapter is a software one"],
]) {
  test(`the CPU build runs, and the other is not fetched, where ${reason}`, async (t) => {
    const { page, requests, errors } = await embed(t, chatOn(backend), options);
    const chat = page.locator("actwise-chat");
    await say(chat, "Where is the station?");
    assert.deepEqual(await offered(chat), expected(ASKED));
    assert.deepEqual(await running(chat), ["cpu", reason]);
    assert.deepEqual(
      heavy(requests).filter((name) => name.includes("wasm")),
      ["wasm/cpu_bg.wasm"],
    );
    assert.deepEqual(errors, []);
  });
}

test("a WebGPU build that cannot start gives way to the CPU build", async (t) => {
  const files = { "wasm/webgpu_bg.wasm": null };
  const { page } = await embed(t, chatOn("webgpu"), { gpu: true, files });
  const chat = page.locator("actwise-chat");
  await say(chat, "Where is the station?");
  assert.deepEqual(await offered(chat), expected(ASKED));
  assert.match(`${await running(chat)}`, /^cpu,WebGPU failed: .*404/);
});

test("a device lost in mid-reply gives way to the CPU build, for every element", async (t) => {
  // Destroys the device as the first words of a reply go to the page.
  const files = workerAfter(`const request = GPUAdapter.prototype.requestDevice;
    GPUAdapter.prototype.requestDevice = async function (...args) {
      return (self.device = await request.apply(this, args));
    };
    const post = postMessage;
    self.postMessage = (message) => {
      post(message);
      if (message.kind === "event" && message.value.text) self.device?.destroy();
    }`);
  const { page, errors } = await embed(t, chatOn("webgpu").repeat(2), { gpu: true, files });
  const [chat, other] = await page.locator("actwise-chat").all();
  await other.getByRole("textbox").focus();
  await other.locator(".forecast li").first().waitFor();
  assert.deepEqual(await running(other), ["webgpu", undefined]);

  // Chromium gives a busy worker some seconds to end.
  const gpuEnded = page.workers()[0].waitForEvent("close");
  const turns = dialogue("Let's go to the park.", "Sure, I'd love to.", "Where is the park?");
  await assign(chat, { turns });
  assert.deepEqual(await offered(chat), expected(turns));
  assert.match(`${await running(chat)}`, /^cpu,WebGPU failed/);
  assert.deepEqual(await chat.locator(".turn .act").allTextContents(), [
    "directive",
    "commissive",
    "question",
  ]);

  await say(other, "Where is the station?");
  assert.deepEqual(await offered(other), expected(ASKED));
  await gpuEnded;
  assert.deepEqual([page.workers().length, errors], [1, []]);
});
