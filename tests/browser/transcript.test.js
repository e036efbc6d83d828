// Tagging a transcript in the demo page.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import Papa from "papaparse";
import { assertSame, modelFlags, native, open } from "./harness.js";

const TURNS = [
  { speaker: "José", text: "Where is the station?" },
  { speaker: "Ann Lee", text: "Near here, at 10:30; it's good." },
];
const LINES = TURNS.map(({ speaker, text }) => `${speaker}: ${text}\n`).join("");
const table = (separator) => Papa.unparse(TURNS, { delimiter: separator });
const tagged = (turns) => native("tag", turns, ...modelFlags(true, "minilm")).turns;

async function openPanel(t, options) {
  const { page, errors } = await open(t, "#transcript", { tiny: true, ...options });
  const note = page.locator("#transcript-note");
  const outcome = async (action) => {
    await note.evaluate((note) => note.replaceChildren());
    await action();
    await note.filter({ hasText: /[^…]$/ }).waitFor();
    return note.textContent();
  };
  const choose = (content) =>
    outcome(() =>
      page.setInputFiles("#transcript-file", {
        name: "chat",
        mimeType: "text/plain",
        buffer: Buffer.from(content),
      }),
    );
  const save = async (name) => {
    const download = page.waitForEvent("download");
    await page.getByText(`Save as ${name}`).click();
    return readFileSync(await (await download).path(), "utf8");
  };
  const rows = () =>
    page
      .locator("#tagged tbody tr")
      .evaluateAll((rows) =>
        rows.map(({ cells }) => ({ speaker: cells[0].textContent, text: cells[1].textContent })),
      );
  return { page, errors, outcome, choose, save, rows };
}

test("files as people save them give the clean file's turns", async (t) => {
  const { choose, rows, errors } = await openPanel(t);
  for (const [name, content] of Object.entries({
    lines: LINES,
    "a byte-order mark and CRLF": `\ufeff${LINES.replaceAll("\n", "\r\n")}`,
    "UTF-16": Buffer.from(`\ufeff${LINES}`, "utf16le"),
    "blank lines and stray spaces": `\n  ${LINES.replaceAll("\n", " \n\n").replaceAll(": ", " :  ")}`,
    "a wrapped line": LINES.replace("the station", "the\nstation"),
    "times before the speakers": LINES.replace(/^(?=.)/gm, "[9:05 AM] "),
    "dates before the speakers": LINES.replace(/^(?=.)/gm, "12/03/2024, 10:32 - "),
    CSV: table(","),
    semicolons: table(";"),
    tabs: table("\t"),
    "a title, loose headers and empty rows": `My chat,\n,\n${table(",").replace("speaker,text", " Speaker ,TEXT")}\n,\n`,
    "JSON Lines": `\ufeff${JSON.stringify({ turns: TURNS })}\r\n\r\n`,
  })) {
    assert.match(await choose(content), /^Tagged 2 turns in 1 dialogue/, name);
    assert.deepEqual(await rows(), TURNS, name);
  }
  assert.deepEqual(errors, []);
});

test("a file that cannot be read is refused with the cause", async (t) => {
  const { page, choose, outcome } = await openPanel(t, {
    context: { permissions: ["clipboard-read", "clipboard-write"] },
  });
  for (const [content, message] of [
    [Buffer.from(LINES, "latin1"), /not UTF-8 text/],
    [" \n", /no turns/],
    [`My chat\n${LINES}`, /^Line 1 names no speaker/],
    ['speaker,text\nA,"Hello\nB,Hi', /^Row 2 has a stray or unclosed quotation mark/],
    ["speaker,text\nA,Hello\nB,Hi, you", /^Row 3 has other cells than the header/],
    ["speaker,words\nA,Hello", /no “text” column/],
    ["speaker,text,act\nA,Hello,shout", /^Dialogue "1": unknown act "shout"/],
    ['{"turns":[{"speaker":"A","text":"Hi"}]}\n{"turns":', /^Line 2 is not a dialogue/],
    ['{"turns":[{"speaker":"A"}]}', /^Dialogue 1: missing field `text`/],
    ["A: word\n".repeat(500_000), /over the limit of 500,000 characters/],
  ]) {
    assert.match(await choose(content), message);
  }

  const input = page.getByLabel("Transcript", { exact: true });
  await input.fill(LINES);
  await page.evaluate(() => navigator.clipboard.writeText("word ".repeat(200_000)));
  assert.match(await outcome(() => input.press("ControlOrMeta+v")), /over the limit/);
  assert.equal(await input.inputValue(), LINES);
});

test("a dropped transcript is saved as the command line tags it, with text kept as text", async (t) => {
  const { page, outcome, save, rows } = await openPanel(t);
  const texts = [
    "=1+1",
    "<img src=x>",
    'a "b", c',
    "Let's go to the park.",
    "@x",
    "Sure.",
    "How is the tea?",
  ];
  // Longer than one batch, and than the table.
  const turns = Array.from({ length: 230 }, (_, at) => ({
    speaker: "AB"[at % 2],
    text: texts[at % 7],
  }));
  const dataTransfer = await page.evaluateHandle((content) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([content], "chat.csv"));
    return transfer;
  }, Papa.unparse(turns));
  const said = await outcome(() => page.dispatchEvent("#transcript", "drop", { dataTransfer }));
  assert.match(said, /^Tagged 230 turns .* first 200 are shown/);
  assert.deepEqual(await rows(), turns.slice(0, 200));

  const wanted = tagged(turns);
  assertSame(JSON.parse(await save("JSON Lines")), { id: "1", turns: wanted }, 5e-3);
  const { data, meta } = Papa.parse(await save("CSV"), { header: true, skipEmptyLines: true });
  assert.deepEqual(meta.fields.slice(0, 7), [
    "id",
    "turn",
    "speaker",
    "text",
    "act",
    "given",
    "p_commissive",
  ]);
  assert.deepEqual(
    data.slice(0, 5).map(({ text }) => text),
    ["'=1+1", ...texts.slice(1, 4), "'@x"],
  );
  assert.deepEqual(
    data.map(({ act }) => act),
    wanted.map(({ act }) => act),
  );
});

test("the model for speech tags with its 41 acts, as on the command line", async (t) => {
  const { page, choose, save, errors } = await openPanel(t, { tiny: false });
  await page.selectOption("#transcript-model", { label: "41 acts, for speech" });
  assert.match(await choose(LINES), /^Tagged 2 turns/);
  const { turns } = JSON.parse(await save("JSON Lines"));
  assert.equal(turns[0].act, "wh-question");
  assertSame(turns, native("tag", TURNS, "--model", "swda").turns, 5e-3);
  assert.deepEqual(errors, []);
});
