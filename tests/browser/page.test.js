// The demo page, used as a visitor would use it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { html, modelFlags, native, open } from "./harness.js";
import { serve } from "./host.js";
import { ASKED, dialogue, expected, heavy, offered, say } from "./widgets.js";

const CLIPBOARD = { context: { permissions: ["clipboard-read", "clipboard-write"] } };
const clipboard = (page) => page.evaluate(() => navigator.clipboard.readText());

async function openDemo(t, address, options) {
  const site = await open(t, address, { tiny: true, ...options });
  return { ...site, chat: site.page.locator("actwise-chat") };
}

const link = (turns) => `#turns=${encodeURIComponent(JSON.stringify(turns))}`;

for (const [build, address, gpu, name] of [
  ["cpu", "", false, "the CPU"],
  ["webgpu", "?backend=webgpu", true, "WebGPU"],
]) {
  test(`the demo shows the attended words, its backend and its download, on ${name}`, async (t) => {
    const { page, chat, requests, errors } = await openDemo(t, address + link([]), { gpu });
    await chat.getByRole("textbox").fill("near the park");
    const words = page.locator("#attention .word");
    await words.first().waitFor();
    assert.deepEqual(await words.allTextContents(), ["near", "the", "park"]);
    assert.equal(await page.locator("#backend").textContent(), name);
    assert.ok(Number.parseFloat(await page.locator("#download").textContent()) > 1);
    assert.deepEqual(heavy(requests), ["models/minilm.safetensors", `wasm/${build}_bg.wasm`]);
    assert.deepEqual(errors, []);
  });
}

test("examples, decoding controls and the papers' models answer the same turn", async (t) => {
  const { page, chat, requests } = await openDemo(t, "");
  await page.getByRole("button", { name: "Lost in town" }).click();
  const turns = dialogue("Excuse me, where is the train station?");
  assert.deepEqual(await offered(chat), expected(turns));
  assert.match(await page.locator("#speed").textContent(), /^\d+\.\d s$/);

  await page.getByLabel("Method").selectOption("sample");
  await page.getByLabel("Temperature").fill("1.5");
  await page.getByText("Write other replies").click();
  const flags = ["--decode", "sample", "--temperature", "1.5", "--seed", "1"];
  const replies = await offered(chat);
  assert.deepEqual(replies, expected(turns, { flags }));

  assert.ok(!requests.includes("models/cmb.safetensors"));
  await page.getByText("Load the papers’ models").click();
  await page.locator("#papers-answers li").first().waitFor();
  const texts = (side) => page.locator(`#${side}-answers .text`).allTextContents();
  const theirs = native("reply", turns, ...modelFlags(true, "ncm", "judge")).replies;
  assert.deepEqual(
    await texts("papers"),
    theirs.map(({ text }) => text),
  );
  const ours = await texts("default");
  assert.ok(replies.every(({ text }) => ours.includes(text)));
  assert.equal(page.workers().length, 1);
});

test("each snippet that the demo offers works on another site", async (t) => {
  const headers = { "access-control-allow-origin": "*" };
  const { page, url } = await openDemo(t, "", { ...CLIPBOARD, headers });
  const files = {};
  for (const name of ["A whole chat", "Your own input", "JavaScript only"]) {
    await page.getByLabel(name).check();
    await page.getByText("Copy the snippet").click();
    await page.getByText("Copied.").waitFor();
    files[`${name[0]}.html`] = html(await clipboard(page));
  }
  const other = await serve(t, { files });
  assert.notEqual(other.url, url);
  await page.goto(`${other.url}A.html`);
  await say(page.locator("actwise-chat"), "Where is the station?");
  assert.deepEqual(await offered(page.locator("actwise-chat")), expected(ASKED));
  await page.goto(`${other.url}Y.html`);
  assert.ok((await offered(page.locator("actwise-suggest"))).length > 0);
  const logged = page.waitForEvent("console", (message) => message.text().startsWith("["));
  await page.goto(`${other.url}J.html`);
  assert.equal((await (await logged).args()[0].jsonValue()).length, 4);
});

test("a link carries the conversation, and a damaged one is named", async (t) => {
  const { page, chat } = await openDemo(t, "#turns=%5B%7B", CLIPBOARD);
  await page.getByText("The link’s conversation is damaged").waitFor();
  await say(chat, "100% <b>sûr</b> & #1");
  const turns = await chat.evaluate(({ turns }) => turns);
  await page.getByText("Copy a link").click();
  await page.getByText("Copied.").waitFor();
  const address = await clipboard(page);
  await page.goto("about:blank");
  await page.goto(address);
  assert.deepEqual(await chat.evaluate(({ turns }) => turns), turns);
});

test("a second visit works offline", async (t) => {
  const { page, chat, stop, errors } = await openDemo(t, `?backend=cpu${link(ASKED)}`, {
    etag: true,
  });
  await offered(chat);
  await page.evaluate(async () => void (await navigator.serviceWorker.ready));
  stop();
  await page.reload();
  assert.deepEqual(await offered(chat), expected(ASKED));
  assert.equal(await page.locator("#download").textContent(), "0.0 MB");
  assert.deepEqual(errors, []);
});

test("a missing model is reported on the page", async (t) => {
  const { page, chat, errors } = await openDemo(t, "", {
    files: { "models/minilm.safetensors": null },
  });
  await chat.getByText(/minilm\.safetensors: the host answered 404/).waitFor();
  assert.equal(await page.locator("#backend").textContent(), "nothing yet");
  assert.deepEqual(errors, []);
});
