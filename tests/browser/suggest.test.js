// <actwise-suggest>, beside a site's own text field.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  ASKED,
  assign,
  dialogue,
  embed,
  expected,
  heavy,
  idle,
  offered,
  predicted,
  suggest,
} from "./widgets.js";

async function openSuggest(t, body, options) {
  const site = await embed(t, body, options);
  const element = site.page.locator("actwise-suggest");
  await assign(element, { turns: ASKED });
  return { ...site, element, field: site.page.locator("#field") };
}

test("buttons come in predicted order, and a click inserts one but sends nothing", async (t) => {
  const form = `<form onsubmit="window.sent = true; return false">${suggest()}</form>`;
  const { page, element, field, errors } = await openSuggest(t, form);
  assert.deepEqual(await offered(element), expected(ASKED));
  const turns = dialogue("Let's go to the park.");
  assert.notEqual(predicted(turns).acts[0], predicted(ASKED).acts[0]);
  await assign(element, { turns });
  const replies = await offered(element);
  assert.deepEqual(replies, expected(turns));

  await element.getByRole("button").first().click();
  assert.equal(await field.inputValue(), replies[0].text);
  assert.equal(await page.evaluate(() => document.activeElement.id), "field");
  await idle(page);
  assert.equal(await element.getByRole("button").count(), 0);
  assert.equal(await page.evaluate(() => window.sent), undefined);

  await page.keyboard.press("ControlOrMeta+z");
  assert.equal(await field.inputValue(), "");
  await offered(element);
  await page.evaluate(() => addEventListener("actwise-pick", (event) => event.preventDefault()));
  await element.getByRole("button").first().click();
  assert.equal(await field.inputValue(), "");
  assert.deepEqual(errors, []);
});

test("suggestions follow what is typed, in each kind of field", async (t) => {
  const { page, element, field } = await openSuggest(t, suggest());
  const wanted = expected(ASKED, { flags: ["--starts-with", "Is the m"] });
  for (const markup of [
    "<textarea id=field>",
    "<input id=field>",
    "<div id=field contenteditable>",
  ]) {
    // As a framework does, this replaces the field after the element has found it.
    await page.evaluate((markup) => {
      document.querySelector("#field").outerHTML = markup;
    }, markup);
    await field.pressSequentially("Is the m");
    assert.deepEqual(await offered(element), wanted, markup);
    await page.keyboard.press("Home");
    await element.getByRole("button").first().click();
    assert.equal(await field.evaluate((field) => field.value ?? field.textContent), wanted[0].text);
  }
});

test("fast typing never shows a stale suggestion", async (t) => {
  const { page, element, field } = await openSuggest(t, suggest());
  const [first] = await offered(element);
  await element.evaluate((element) => {
    const field = document.querySelector("#field");
    Object.assign(window, { stale: [], seen: new Set() });
    const check = () => {
      for (const { textContent: text } of element.shadowRoot.querySelectorAll(".text")) {
        if (text && !text.startsWith(field.value)) stale.push([field.value, text]);
        if (text) seen.add(field.value);
      }
    };
    const everything = { subtree: true, childList: true, characterData: true };
    new MutationObserver(check).observe(element.shadowRoot, everything);
    field.addEventListener("input", check);
  });

  await field.pressSequentially(first.text.slice(0, 3));
  const ready = element.locator(".reply[aria-disabled=false] .text").first();
  assert.equal(await ready.textContent(), first.text, "it stays while the user types along it");
  // Pauses on both sides of the one after which writing begins.
  for (const [at, key] of [..."Let's go to the mu"].entries()) {
    if (at === 0) await field.clear();
    await page.keyboard.type(key);
    await page.waitForTimeout([0, 60, 205, 215, 230, 300][at % 6]);
  }
  await offered(element);
  await page.keyboard.press("Backspace");
  assert.ok((await offered(element)).length > 0);
  assert.deepEqual(await page.evaluate(() => stale), []);
  assert.ok((await page.evaluate(() => seen.size)) >= 5, "suggestions were on show meanwhile");

  // In one task, or the element may notice the change first and rightly complete it.
  await element.evaluate((element) => {
    document.querySelector("#field").value = "Sure";
    element.shadowRoot.querySelector(".reply").click();
  });
  assert.equal(await field.inputValue(), "Sure", "a change with no event is noticed on the click");
  assert.ok((await offered(element)).every(({ text }) => text.startsWith("Sure")));

  await field.evaluate((field) => {
    field.onkeydown = (event) => {
      event.preventDefault();
      field.value = "";
    };
  });
  await field.press("Enter");
  await element
    .locator(".text", { hasText: /^(?!Sure)./ })
    .first()
    .waitFor();
  assert.deepEqual(
    await offered(element),
    expected(ASKED),
    "a site that sends on Enter is noticed",
  );

  await field.fill("word ".repeat(200_000));
  const status = await element.getByRole("status").textContent();
  assert.equal(status, "Text of over 280 characters gets no suggestions.");
  assert.equal(await element.getByRole("button").count(), 0);
});

test("attributes choose the acts, and mistakes in them are named", async (t) => {
  const { page, element } = await openSuggest(t, suggest('acts="Directive, question"'));
  const set = (name, value) =>
    element.evaluate((element, pair) => element.setAttribute(...pair), [name, value]);
  const acts = predicted(ASKED).acts.filter((act) => ["directive", "question"].includes(act));
  assert.deepEqual(await offered(element), expected(ASKED, { acts }));
  await set("limit", "1");
  assert.deepEqual(await offered(element), expected(ASKED, { acts: acts.slice(0, 1) }));

  await page.evaluate(() => {
    window.codes = [];
    addEventListener("actwise-error", ({ detail }) => codes.push(detail.code));
  });
  for (const [name, bad, good, message] of [
    ["acts", "inform shout", "", 'unknown act "shout"; the acts are commissive, directive'],
    ["limit", "many", "", "limit must be a whole number"],
    ["for", "absent", "field", 'for="absent" names no textarea'],
    ["backend", "tpu", "cpu", 'unknown backend "tpu"'],
  ]) {
    await set(name, bad);
    await element.getByText(message).waitFor();
    await set(name, good);
    await offered(element);
  }
  assert.deepEqual(await page.evaluate(() => codes), Array(4).fill("input"));
});

test("a password field is never read, and loads nothing", async (t) => {
  const body = '<input id="field" type="password"><actwise-suggest for="field"></actwise-suggest>';
  const { element, field, requests } = await openSuggest(t, body);
  await field.fill("The");
  await element.getByText("names no textarea, text input or editable element").waitFor();
  assert.deepEqual(heavy(requests), []);
});
