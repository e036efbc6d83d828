// What both elements have: loading, sharing, a site's own models, labels, styles and clean removal.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { GENERATOR, workerAfter } from "./harness.js";
import { stalling, tinyModel } from "./host.js";
import {
  ASKED,
  assign,
  CHAT,
  embed,
  expected,
  heavy,
  idle,
  offered,
  SPY_ON_MEMORY,
  suggest,
  withActs,
} from "./widgets.js";

const WRITER = `models/${GENERATOR}.safetensors`;

test("elements and engines share one worker and one copy of each model", async (t) => {
  const other = '<actwise-chat backend="cpu" predictor="models/cmb.safetensors"></actwise-chat>';
  const { page, requests } = await embed(t, suggest() + CHAT + other);
  const elements = await page.locator("actwise-suggest, actwise-chat").all();
  for (const element of elements) await assign(element, { turns: ASKED });
  for (const element of elements) await offered(element);
  await page.evaluate(async (turns) => {
    const engine = await (await import("./actwise.js")).load();
    await engine.reply(turns);
    engine.dispose();
  }, ASKED);
  const [worker, ...others] = page.workers();
  assert.deepEqual(others, []);
  const files = ["models/cmb.safetensors", "models/minilm.safetensors", WRITER, "wasm/cpu_bg.wasm"];
  assert.deepEqual(heavy(requests), files);

  // Moving an element costs nothing, and removing others takes nothing from it.
  await page.evaluate(() => {
    for (const chat of document.querySelectorAll("actwise-chat")) chat.remove();
    document.body.append(document.querySelector("actwise-suggest"));
  });
  await page.locator("#field").fill("Is the m");
  await offered(elements[0]);
  assert.deepEqual([page.workers(), heavy(requests)], [[worker], files]);
});

test("removing an element frees the element, its listeners and the worker", async (t) => {
  const { page, errors } = await embed(t, suggest() + CHAT);
  await page.evaluate((turns) => {
    const elements = [...document.querySelectorAll("actwise-suggest, actwise-chat")];
    window.references = elements.map((element) => new WeakRef(Object.assign(element, { turns })));
    return Promise.all(
      elements.map(
        (element) =>
          new Promise((done) => {
            element.addEventListener("actwise-suggestions", () => done());
          }),
      ),
    );
  }, ASKED);
  const ended = page.workers()[0].waitForEvent("close");
  await page.evaluate(() => references.forEach((reference) => void reference.deref().remove()));
  await ended;
  await idle(page);
  await page.requestGC();
  assert.deepEqual(await page.evaluate(() => references.map((each) => !each.deref())), [
    true,
    true,
  ]);
  assert.deepEqual(errors, []);
});

test("a model that nobody holds is freed, though the worker carries on", async (t) => {
  const files = workerAfter(SPY_ON_MEMORY);
  const { page } = await embed(t, "", { tiny: false, files });
  const visit = (copy) =>
    page.evaluate(async (url) => {
      const { load } = await import("./actwise.js");
      const models = (tagger) => ({ models: { tagger, predictor: null } });
      window.keeper ??= await load(models("models/judge.safetensors"));
      (await load(models(url))).dispose();
    }, `models/judge.safetensors?copy=${copy}`);
  const memory = () => page.workers()[0].evaluate(() => self.memory.buffer.byteLength);
  for (const copy of [1, 2]) await visit(copy);
  const before = await memory();
  for (const copy of [3, 4, 5, 6, 7, 8]) await visit(copy);
  // Each copy's weights take 6 MB.
  assert.ok((await memory()) - before < 6e6, `${before} bytes became ${await memory()}`);
});

test("nothing heavy loads off screen, or with loading=manual until asked", async (t) => {
  const below = `<div style="height: 300vh"></div>${suggest('loading="manual"')}${CHAT}`;
  const { page, requests } = await embed(t, below);
  const [element, chat] = [page.locator("actwise-suggest"), page.locator("actwise-chat")];
  await chat.evaluate((chat) => chat.setAttribute("generator", "none"));
  for (const each of [element, chat]) await assign(each, { turns: ASKED });
  await idle(page);
  assert.deepEqual(heavy(requests), []);

  await chat.scrollIntoViewIfNeeded();
  await chat.locator(".forecast").getByText("%").first().waitFor();
  await page.locator("#field").focus();
  await idle(page);
  assert.deepEqual(heavy(requests), ["models/minilm.safetensors", "wasm/cpu_bg.wasm"]);
  await element.getByRole("button", { name: "Load suggestions" }).click();
  assert.deepEqual(await offered(element), expected(ASKED));
});

test("loading=eager loads everything before it is used", async (t) => {
  const { page, requests } = await embed(t, suggest('loading="eager"'));
  while (!requests.includes(WRITER)) await idle(page);
  assert.equal(heavy(requests).length, 3);
});

test("a download shows its progress, can be cancelled, and is retried after a failure", async (t) => {
  const stalled = stalling(readFileSync(tinyModel(GENERATOR)));
  const { page, files } = await embed(t, CHAT, { files: { [WRITER]: stalled } });
  const chat = page.locator("actwise-chat");
  await assign(chat, { turns: ASKED });
  await chat.locator(".turn .act", { hasText: "question" }).waitFor();
  const bar = await chat.getByRole("progressbar").elementHandle();
  await page.waitForFunction((bar) => Math.abs(bar.value - 0.5) < 0.01, bar);
  await chat.getByRole("button", { name: "Cancel" }).click();
  await stalled.dropped;

  files[WRITER] = null;
  await chat.getByRole("button", { name: "Load suggestions" }).click();
  await chat.getByText("the host answered 404").waitFor();
  files[WRITER] = readFileSync(tinyModel(GENERATOR));
  await chat.getByRole("button", { name: "Try again" }).click();
  assert.deepEqual(await offered(chat), expected(ASKED));
});

test("a site's own models bring their own acts", async (t) => {
  const acts = ["agree", "urge", "tell", "open question"];
  const files = { mine: withActs("minilm", acts), writer: withActs(GENERATOR, acts) };
  const body = suggest('tagger="mine" predictor="mine" acts="tell, open question"');
  const { page, requests } = await embed(t, body, { files });
  const element = page.locator("actwise-suggest");
  await assign(element, { turns: ASKED });
  await element.getByText("the default generator has other acts").waitFor();
  await element.evaluate((element) => element.setAttribute("generator", "writer"));
  const texts = expected(ASKED, { acts: ["inform", "question"] }).map(({ text }) => text);
  assert.deepEqual(
    await offered(element),
    texts.map((text, at) => ({ act: acts[2 + at], text })),
  );
  assert.deepEqual(heavy(requests), ["wasm/cpu_bg.wasm"]);
  assert.equal(requests.filter((name) => name === "mine").length, 1);
});

test("a site sets labels, colours and parts, even before the script has run", async (t) => {
  const body = `<actwise-chat theme="dark"></actwise-chat>
    <style>
      actwise-chat { --actwise-accent: rgb(1, 2, 3); --actwise-act-inform: rgb(4, 5, 6) }
      actwise-chat::part(reply) { border-radius: 7px }
    </style>
    <script>
      window.events = new Set();
      for (const name of ["progress", "ready", "predict", "suggestions"]) {
        addEventListener("actwise-" + name, () => events.add(name));
      }
      Object.assign(document.querySelector("actwise-chat"), {
        turns: ${JSON.stringify(ASKED)},
        labels: { send: "Senden", input: "{speaker} schreibt", acts: { inform: "Aussage" } },
        settings: { decode: "sample", temperature: 3, seed: 4 },
      });
    </script>`;
  const { page } = await embed(t, body);
  const chat = page.locator("actwise-chat");
  const flags = ["--decode", "sample", "--temperature", "3", "--seed", "4"];
  assert.deepEqual(await offered(chat), expected(ASKED, { flags }));
  const style = (part, name) => part.evaluate((part, name) => getComputedStyle(part)[name], name);
  assert.equal(await style(chat.getByText("Senden"), "backgroundColor"), "rgb(1, 2, 3)");
  assert.equal(await style(chat.locator(".reply").getByText("Aussage"), "color"), "rgb(4, 5, 6)");
  assert.equal(await style(chat.locator(".reply").first(), "borderRadius"), "7px");
  assert.equal(await style(chat.getByLabel("B schreibt"), "color"), "rgb(236, 238, 243)");
  assert.deepEqual(await page.evaluate(() => [...events]), [
    "progress",
    "ready",
    "predict",
    "suggestions",
  ]);
});
