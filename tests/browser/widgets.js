// Putting the elements on a page, and using them as a visitor would.

import { readFileSync } from "node:fs";
import { GENERATOR, html, modelFlags, native, open } from "./harness.js";
import { tinyModel } from "./host.js";

export const SCRIPT = '<script type="module" src="actwise.js"></script>';
export const CHAT = "<actwise-chat></actwise-chat>";
export const suggest = (attributes = "") =>
  `<textarea id="field" aria-label="Message"></textarea>
   <actwise-suggest for="field" ${attributes}></actwise-suggest>`;

export const dialogue = (...texts) => texts.map((text, at) => ({ speaker: "AB"[at % 2], text }));
export const ASKED = dialogue("Where is the station?");

/** A site with `body` and the script, and with the tiny models unless the options say otherwise. */
export function embed(t, body, options = {}) {
  const files = { "site.html": html(SCRIPT + body), ...options.files };
  return open(t, "site.html", { tiny: true, ...options, files });
}

export const assign = (element, properties) =>
  element.evaluate((element, properties) => void Object.assign(element, properties), properties);

/** Writes a turn in a chat. */
export async function say(chat, text) {
  await chat.getByRole("textbox").fill(text);
  await chat.getByRole("textbox").press("Enter");
}

/** The row of replies, once all of them can be picked. */
export const FINISHED = ".replies:has(.reply):not(:has([aria-disabled=true]))";

export const readReplies = (buttons) =>
  buttons.map((button) => ({
    act: button.dataset.act,
    text: button.querySelector(".text").textContent,
  }));

export async function offered(element) {
  await element.locator(FINISHED).waitFor();
  return element.locator(".reply").evaluateAll(readReplies);
}

/** Acts by the native program's prediction, likeliest first. */
export function predicted(turns, tiny = true) {
  const { probs } = native("predict", turns, ...modelFlags(tiny, "minilm"));
  return { probs, acts: Object.keys(probs).sort((a, b) => probs[b] - probs[a]) };
}

/** What an element should offer, by the native program on the tiny models. */
export function expected(turns, { acts = predicted(turns).acts, flags = [] } = {}) {
  const models = modelFlags(true, GENERATOR, "minilm");
  const { replies } = native(
    "reply",
    turns,
    ...models,
    ...acts.flatMap((act) => ["--act", act]),
    ...flags,
  );
  return replies
    .filter(({ text }, at) => replies.findIndex((other) => other.text === text) === at)
    .map(({ act, text }) => ({ act, text }));
}

/** A tiny model file, after `change` has edited its card. */
export function editedModel(name, change) {
  const bytes = readFileSync(tinyModel(name));
  const end = 8 + Number(bytes.readBigUInt64LE());
  const header = JSON.parse(bytes.subarray(8, end));
  const card = JSON.parse(header.__metadata__.actwise);
  change(card);
  header.__metadata__.actwise = JSON.stringify(card);
  const [length, json] = [Buffer.alloc(8), Buffer.from(JSON.stringify(header))];
  length.writeBigUInt64LE(BigInt(json.length));
  return Buffer.concat([length, json, bytes.subarray(end)]);
}

export const withActs = (name, acts) =>
  editedModel(name, (card) => {
    card.acts = acts.map((name) => ({ name, description: name }));
  });

export const heavy = (requests) => requests.filter((name) => /^(wasm|models)\//.test(name)).sort();

/** Long enough for an element to have begun whatever it was going to begin. */
export const idle = (page) =>
  page.evaluate(async () => {
    await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
    await new Promise((done) => setTimeout(done, 600));
  });

/** For `workerAfter`: keeps the wasm engine's memory within a test's reach. */
export const SPY_ON_MEMORY = `const instantiate = WebAssembly.instantiate;
  WebAssembly.instantiate = async (...args) => {
    const made = await instantiate(...args);
    self.memory = made.instance.exports.memory;
    return made;
  }`;
