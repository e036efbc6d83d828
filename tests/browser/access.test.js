// Keyboards, screen readers, dark screens, reduced motion and narrow phones.

import assert from "node:assert/strict";
import { test } from "node:test";
import axe from "axe-core";
import { open } from "./harness.js";
import { ASKED, assign, CHAT, embed, offered, suggest } from "./widgets.js";

/** Runs axe-core's default rules and its WCAG 2.2 ones, wide and light, then narrow and dark. */
async function assertAccessible(page) {
  await page.evaluate(axe.source);
  for (const [width, colorScheme] of [
    [1200, "light"],
    [320, "dark"],
  ]) {
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme });
    const { violations, passes } = await page.evaluate(() =>
      window.axe.run({ preload: false, rules: { "target-size": { enabled: true } } }),
    );
    const found = violations.flatMap(({ nodes }) =>
      nodes.map((node) => `${node.target}: ${node.failureSummary}`),
    );
    assert.deepEqual(found, []);
    assert.ok(passes.some(({ id }) => id === "color-contrast"));
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
  }
}

test("axe-core finds nothing in the elements: empty, loading, answering or failed", async (t) => {
  const body = `<meta name="color-scheme" content="light dark">${suggest()}${CHAT}`;
  const { page, files } = await embed(t, body, { files: { slow: () => {} } });
  const elements = await page.locator("actwise-suggest, actwise-chat").all();
  const each = (action) => Promise.all(elements.map(action));
  const use = (url) =>
    each((one) => one.evaluate((one, url) => one.setAttribute("generator", url), url));
  await assertAccessible(page);

  const long = [{ speaker: "B", text: "w".repeat(300) }, ...ASKED];
  await each((element) => assign(element, { turns: long }));
  await each(offered);
  await assertAccessible(page);

  await use("slow");
  await each((element) =>
    element.locator(".reply[aria-disabled=true] .act").getByText("inform").waitFor(),
  );
  await assertAccessible(page);

  files.absent = null;
  await use("absent");
  await each((element) => element.getByText("Try again").waitFor());
  await assertAccessible(page);
});

test("axe-core finds nothing in the demo, with every part in use", async (t) => {
  const { page } = await open(t, "", { tiny: true });
  await offered(page.locator("actwise-chat"));
  await page.getByText("Load the papers’ models").click();
  await page.getByText("Tag it").click();
  await page.getByLabel("Your reply").focus();
  await offered(page.locator("actwise-suggest"));
  for (const part of ["#papers-answers li", "#tagged td"])
    await page.locator(part).first().waitFor();
  await assertAccessible(page);
});

test("a keyboard does everything, and a screen reader is told of it", async (t) => {
  const { page } = await embed(t, suggest() + CHAT);
  const [element, chat] = [page.locator("actwise-suggest"), page.locator("actwise-chat")];
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await assign(element, { turns: ASKED });
  const replies = await offered(element);
  assert.equal(
    await element.getByRole("status").textContent(),
    `Suggested replies: ${replies.length}`,
  );
  const group = element.getByRole("group", { name: "Suggested replies" });
  assert.equal(await group.getByRole("button", { name: `inform ${replies[0].text}` }).count(), 1);
  await press("Tab", "Tab", "Escape");
  assert.equal(await page.evaluate(() => document.activeElement.id), "field");
  await press("Tab", "ArrowRight", "ArrowRight", "ArrowLeft", "Enter");
  assert.equal(await page.locator("#field").inputValue(), replies[1].text);

  await press("Tab", "Tab");
  await page.keyboard.type("Where is the station?\n");
  const last = (await offered(chat)).at(-1);
  await press("Shift+Tab", "Space");
  await offered(chat);
  assert.equal(await chat.locator(":focus").count(), 1, "the focus stays in the chat");
  const log = await chat.getByRole("log", { name: "Conversation" }).ariaSnapshot();
  assert.match(log, /listitem: A question \d+% Where is the station\?/);
  assert.ok(log.includes(last.text), log);
});

test("nothing moves for those who ask for reduced motion", async (t) => {
  const body = '<actwise-chat generator="slow"></actwise-chat>';
  const { page } = await embed(t, body, { files: { slow: () => {} } });
  const chat = page.locator("actwise-chat");
  await assign(chat, { turns: ASKED });
  await chat.locator(".reply").first().waitFor();
  const motion = () =>
    chat.evaluate(({ shadowRoot }) => [
      shadowRoot.getAnimations().length > 0,
      getComputedStyle(shadowRoot.querySelector(".bar"), "::before").transitionDuration !== "0s",
    ]);
  assert.deepEqual(await motion(), [true, true]);
  await page.emulateMedia({ reducedMotion: "reduce" });
  await page.waitForTimeout(300);
  assert.deepEqual(await motion(), [false, false]);
});
