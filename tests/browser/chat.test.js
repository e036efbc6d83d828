// <actwise-chat>, used as a visitor would use it.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  ASKED,
  assign,
  CHAT,
  dialogue,
  editedModel,
  embed,
  expected,
  heavy,
  idle,
  offered,
  predicted,
  say,
} from "./widgets.js";

async function openChat(t, options, body = CHAT) {
  const site = await embed(t, body, options);
  const chat = site.page.locator("actwise-chat");
  const turns = () => chat.evaluate(({ turns }) => turns);
  return { ...site, chat, turns, input: chat.getByRole("textbox") };
}

async function assertBars(chat, turns) {
  const { probs } = predicted(turns);
  const bars = await chat
    .locator(".forecast li")
    .evaluateAll((rows) => rows.map((row) => row.textContent.split(" ")));
  assert.deepEqual(
    bars.map(([act]) => act),
    Object.keys(probs),
  );
  for (const [act, shown] of bars) {
    assert.ok(Math.abs(Number.parseFloat(shown) - 100 * probs[act]) <= 1, `${act}: ${shown}`);
  }
}

test("two lines of HTML hold a conversation, and load each thing only when needed", async (t) => {
  const { page, chat, input, turns, requests, errors } = await openChat(t);
  await idle(page);
  assert.deepEqual(
    requests.filter((name) => name !== "icon.svg"),
    ["site.html", "actwise.js"],
  );

  await page.evaluate(() =>
    addEventListener("actwise-predict", ({ detail }) =>
      Object.assign(window, { read: detail.turns }),
    ),
  );
  await input.pressSequentially("Where is the station?");
  await page.waitForFunction(() => window.read?.[0].text === "Where is the station?");
  await idle(page);
  await assertBars(chat, ASKED);
  assert.deepEqual(heavy(requests), ["models/minilm.safetensors", "wasm/cpu_bg.wasm"]);

  await input.press("Enter");
  const replies = await offered(chat);
  assert.deepEqual(replies, expected(ASKED));
  assert.equal(await chat.locator(".turn .act").textContent(), "question");

  const network = [];
  page.context().on("request", (request) => network.push(request.url()));
  const loaded = [...requests];
  await chat.locator(".reply").first().click();
  const both = [...ASKED, { speaker: "B", ...replies[0] }];
  assert.deepEqual(await offered(chat), expected(both));
  assert.deepEqual(await turns(), both);
  await assertBars(chat, both);

  await input.fill("Let's go to the park.");
  await chat.getByText("Likely after your draft").waitFor();
  await assertBars(chat, [...both, { speaker: "A", text: "Let's go to the park." }]);

  await chat.getByText("Start again").click();
  assert.equal(await chat.locator(".turn, .reply").count(), 0);
  assert.deepEqual([network, requests], [[], loaded], "talking makes no request");
  assert.deepEqual(errors, []);
});

test("turns sent in a hurry end with replies to the last, and markup stays text", async (t) => {
  const { chat, page } = await openChat(t);
  const texts = ["<img src=x onerror=alert(1)>", "Hello.", "Let's go to the park."];
  for (const text of texts) await say(chat, text);
  assert.deepEqual(await offered(chat), expected(dialogue(...texts)));
  assert.deepEqual(await chat.locator(".bubble").allTextContents(), texts);
  assert.equal(await page.locator("img").count(), 0);
});

test("markup that a model writes, or has for an act, stays text", async (t) => {
  const marked = (card) => {
    for (const act of card.acts) act.name = `<i>${act.name}</i>`;
    card.tokeniser.words &&= card.tokeniser.words.map((word) => word.replace(/^is$/, "<i>is</i>"));
  };
  const files = { reader: editedModel("minilm", marked), writer: editedModel("ncm", marked) };
  const body =
    '<actwise-chat tagger="reader" predictor="reader" generator="writer"></actwise-chat>';
  const { chat, page } = await openChat(t, { files }, body);
  await assign(chat, { turns: [{ speaker: "<i>A</i>", text: "Where is the station?" }] });
  const [first] = await offered(chat);
  assert.equal(first.act, "<i>inform</i>");
  assert.match(first.text, /<i>is<\/i>/);
  await chat.locator(".reply").first().click();
  await offered(chat);
  assert.equal(await chat.locator(".bubble").last().textContent(), first.text);
  assert.equal(await page.locator("i").count(), 0);
});

test("Enter does not send during IME composition, or with Shift", async (t) => {
  const { page, input, turns } = await openChat(t);
  const cdp = await page.context().newCDPSession(page);
  await input.focus();
  await cdp.send("Input.imeSetComposition", { text: "にほん", selectionStart: 3, selectionEnd: 3 });
  const enter = { type: "rawKeyDown", key: "Enter", code: "Enter" };
  await cdp.send("Input.dispatchKeyEvent", { ...enter, windowsVirtualKeyCode: 13 });
  await cdp.send("Input.insertText", { text: "日本" });
  // As Safari does it: the composition ends, and then its Enter comes.
  await cdp.send("Input.dispatchKeyEvent", { ...enter, windowsVirtualKeyCode: 229 });
  await input.press("Shift+Enter");
  await input.press("a");
  assert.deepEqual(await turns(), []);
  await input.press("Enter");
  assert.deepEqual(await turns(), dialogue("日本\na"));
});

test("a megabyte is refused as it is pasted, and is not lost", async (t) => {
  const { chat, input, turns } = await openChat(t);
  await say(chat, "Where is the station?");
  await offered(chat);
  const said = await input.evaluate((input) => {
    input.value = "word ".repeat(200_000);
    input.dispatchEvent(new InputEvent("input"));
    return input.getRootNode().querySelector("[role=status]").textContent;
  });
  assert.equal(said, "That is too long to send: the limit is 10,000 characters.");
  await input.press("Enter");
  assert.deepEqual(await turns(), ASKED);
  assert.equal(await input.evaluate(({ value }) => value.length), 1_000_000);
  await input.fill("");
  assert.deepEqual(await offered(chat), expected(ASKED));
});

test("a site hears each turn, and answers for the other speaker", async (t) => {
  const { page, chat, turns } = await openChat(t, {}, '<actwise-chat speaker="Me"></actwise-chat>');
  await page.evaluate(() => {
    window.heard = [];
    document.addEventListener("actwise-turn", ({ detail }) => heard.push(detail));
  });
  await say(chat, "Hello.");
  await say(chat, "Let's go to the park.");
  await chat.locator(".turn:last-child .act", { hasText: "directive" }).waitFor();
  await idle(page);
  assert.equal(await chat.locator(".reply").count(), 0, "nothing is suggested for the other side");
  const mine = await page.evaluate(() => heard);
  assert.deepEqual(
    mine.map(({ speaker }) => speaker),
    ["Me", "Me"],
  );

  const all = [...mine, { speaker: "Sam", text: "Where is the park?" }];
  await assign(chat, { turns: all });
  assert.deepEqual(await offered(chat), expected(all));
  await assert.rejects(
    assign(chat, { turns: [{ speaker: "Sam" }] }),
    /turn 1 needs a speaker and a text/,
  );
  assert.deepEqual(await turns(), all);
});

test("in a chat of a fixed height, the turns scroll and the latest is in view", async (t) => {
  const body = '<actwise-chat style="width: 320px; height: 600px"></actwise-chat>';
  const { page, chat } = await openChat(t, {}, body);
  await assign(chat, { turns: dialogue(...Array(9).fill("Where is the station?")) });
  await offered(chat);
  await idle(page);
  const bottom = (part) => chat.locator(part).evaluate((box) => box.getBoundingClientRect().bottom);
  const edges = await Promise.all(
    [".turn:last-child", ".log", ".heading", ".send", ".chat"].map(bottom),
  );
  assert.deepEqual(
    edges,
    edges.toSorted((a, b) => a - b),
  );
});
