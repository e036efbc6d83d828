// The main path in Firefox. Puppeteer drives it, since Playwright needs a build of its own.

import assert from "node:assert/strict";
import { test } from "node:test";
import puppeteer from "puppeteer-core";
import { browsers } from "./browsers.js";
import { html, TIMEOUT_MS } from "./harness.js";
import { serve } from "./host.js";
import { ASKED, expected, FINISHED, heavy, readReplies, suggest } from "./widgets.js";

async function openFirefox(t, url) {
  const browser = await puppeteer.launch({
    browser: "firefox",
    executablePath: browsers.firefox,
    timeout: TIMEOUT_MS,
  });
  t.after(() => browser.close());
  const page = await browser.newPage();
  page.setDefaultTimeout(TIMEOUT_MS);
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  await page.goto(url);
  const offered = async (element) => {
    await page.waitForFunction(
      (element, finished) => document.querySelector(element).shadowRoot.querySelector(finished),
      { polling: 100 },
      element,
      FINISHED,
    );
    return page.$$eval(`${element} >>> .reply`, readReplies);
  };
  return { page, errors, offered };
}

test("Firefox runs the demo with the shipped models", async (t) => {
  const { url } = await serve(t);
  const { page, errors, offered } = await openFirefox(t, `${url}#turns=[]`);
  await page.type("actwise-chat >>> textarea", ASKED[0].text);
  await page.keyboard.press("Enter");
  const [first] = await offered("actwise-chat");
  assert.match(first.text, /\w/);
  await page.click("actwise-chat >>> .reply");
  const texts = (selector) => page.$$eval(selector, (all) => all.map((one) => one.textContent));
  assert.deepEqual(await texts("actwise-chat >>> .bubble"), [ASKED[0].text, first.text]);

  await page.focus("#tag");
  await page.keyboard.press("Enter");
  await page.waitForSelector("#tagged td");
  assert.equal((await texts("#tagged .act")).length, 5);
  assert.deepEqual(errors, []);
});

test("Firefox completes a reply from another origin, and keeps the files", async (t) => {
  const headers = {
    "access-control-allow-origin": "*",
    "last-modified": new Date(0).toUTCString(),
  };
  const cdn = await serve(t, { tiny: true, headers });
  const body = `<script type="module" src="${cdn.url}actwise.js"></script>${suggest()}`;
  const site = await serve(t, { files: { "index.html": html(body) } });
  const { page, errors, offered } = await openFirefox(t, site.url);
  const wanted = expected(ASKED, { flags: ["--starts-with", "Is the m"] });
  for (const visit of ["first visit", "second visit"]) {
    await page.goto(`${site.url}?${visit}`);
    await page.type("#field", "Is the m");
    await page.$eval(
      "actwise-suggest",
      (element, turns) => void Object.assign(element, { turns }),
      ASKED,
    );
    assert.deepEqual(await offered("actwise-suggest"), wanted, visit);
    await page.click("actwise-suggest >>> .reply");
    assert.equal(await page.$eval("#field", ({ value }) => value), wanted[0].text, visit);
  }
  assert.equal(heavy(cdn.requests).length, 3);
  assert.deepEqual(errors, []);
});
