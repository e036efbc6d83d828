// The main thread stays free, and memory stays flat.

import assert from "node:assert/strict";
import { test } from "node:test";
import { open, workerAfter } from "./harness.js";
import { CHAT, embed, offered, SPY_ON_MEMORY, say } from "./widgets.js";

/**
 * The longest task of the page's main thread during `work`, in milliseconds of that thread's own
 * processor time. Unlike the clock, that does not count the waits of a busy machine.
 */
async function longestTask(page, work) {
  const browser = page.context().browser();
  await browser.startTracing(page, { categories: ["toplevel", "blink.user_timing"] });
  await page.evaluate(() => void performance.mark("the page"));
  await work();
  // A task is recorded when it ends.
  await page.evaluate(() => new Promise((done) => setTimeout(done)));
  const { traceEvents } = JSON.parse(await browser.stopTracing());
  const { pid, tid } = traceEvents.find(({ name }) => name === "the page");
  const tasks = traceEvents.filter((event) => event.pid === pid && event.tid === tid && event.tdur);
  return Math.max(...tasks.map(({ tdur }) => tdur / 1000));
}

test("no main-thread task exceeds 50 ms while the demo streams a reply", async (t) => {
  const { page } = await open(t, "");
  const chat = page.locator("actwise-chat");
  await offered(chat);
  await say(chat, "Could we meet a little later?");
  await chat.evaluate((chat) => {
    window.changes = 0;
    const watcher = new MutationObserver(() => window.changes++);
    watcher.observe(chat.shadowRoot.querySelector(".replies"), { subtree: true, childList: true });
  });
  const longest = await longestTask(page, () =>
    chat.evaluate((chat) => {
      chat.turns = [...chat.turns, { speaker: "A", text: "Would eight o'clock suit you?" }];
      return new Promise((done) => chat.addEventListener("actwise-suggestions", () => done()));
    }),
  );
  t.diagnostic(`the longest task took ${longest.toFixed(1)} ms`);
  assert.ok((await page.evaluate(() => changes)) >= 4, "the reply came word by word");
  assert.ok(longest > 0 && longest <= 50);

  // The measure can fail.
  const heavyWork = () => void setTimeout(() => new Float64Array(3e6).map(Math.random).sort());
  assert.ok((await longestTask(page, () => page.evaluate(heavyWork))) > 50);
});

test("memory is flat over 500 turns", async (t) => {
  const { page, errors } = await embed(t, CHAT, { files: workerAfter(SPY_ON_MEMORY) });
  const chat = page.locator("actwise-chat");
  const cdp = await page.context().newCDPSession(page);
  /** Each turn is new to the models, and is tagged, predicted from and replied to. */
  async function talkUntil(count) {
    await chat.evaluate(async (chat, count) => {
      const places = ["park", "station", "museum", "market", "soup", "tea", "bread", "fruit"];
      chat.settings = { decode: "greedy" };
      for (let at = chat.turns.length; at < count; at++) {
        const words = [...at.toString(8)].map((digit) => places[digit]).join(" ");
        chat.turns = [...chat.turns, { speaker: "AB"[at % 2], text: `Where is the ${words}?` }];
        await new Promise((done) =>
          chat.addEventListener("actwise-suggestions", done, { once: true }),
        );
      }
    }, count);
    await page.requestGC();
    return {
      wasm: await page.workers()[0].evaluate(() => self.memory.buffer.byteLength),
      heap: (await cdp.send("Runtime.getHeapUsage")).usedSize,
      ...(await cdp.send("Memory.getDOMCounters")),
    };
  }
  const [early, late] = [await talkUntil(100), await talkUntil(500)];
  t.diagnostic(`after 100 turns ${JSON.stringify(early)}, after 500 ${JSON.stringify(late)}`);
  // Only the conversation itself may grow: its text, its rows and its turns' vectors.
  assert.ok(late.wasm - early.wasm <= 400 * 2000);
  assert.ok(late.heap - early.heap <= 400 * 2000);
  assert.ok(late.nodes - early.nodes <= 400 * 13);
  assert.ok(late.jsEventListeners <= early.jsEventListeners + 4);
  assert.deepEqual(errors, []);
});
