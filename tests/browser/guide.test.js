// The commands of docs/your-dialogues.md, as they stand there, by a program with no checkout.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { browse, needsGenerator, program } from "./harness.js";
import { path } from "./host.js";
import { offered, say } from "./widgets.js";

const THINGS = ["kettle", "lamp", "printer", "chair", "phone", "clock", "heater", "radio"];
const FAULTS = ["is broken", "never arrived", "stopped working", "came scratched", "is faulty"];
const SORRY = ["I'm sorry about that.", "Sorry to hear it.", "My apologies for the trouble."];

function chats() {
  const rows = THINGS.flatMap((thing, a) =>
    FAULTS.flatMap((fault, b) =>
      [
        `customer,My ${thing} ${fault}.,complaint`,
        `agent,${SORRY[(a + b) % 3]},apology`,
        `agent,We can ${b % 2 ? "replace" : "refund"} your ${thing}.,offer`,
        `customer,${a % 2 ? "Thank you." : "Thanks a lot!"},thanks`,
      ].map((row) => `${a}-${b},${row}`),
    ),
  );
  return ["dialogue,speaker,text,act", ...rows].join("\n");
}

test("the guide goes from a CSV to a page with its acts", needsGenerator, async (t) => {
  const cwd = mkdtempSync(join(tmpdir(), "actwise-guide-"));
  t.after(() => rmSync(cwd, { recursive: true }));
  copyFileSync(program, join(cwd, "actwise"));
  writeFileSync(join(cwd, "chats.csv"), chats());
  const options = { cwd, env: { ...process.env, PATH: cwd + delimiter + process.env.PATH } };

  const blocks = readFileSync(path("docs/your-dialogues.md"), "utf8").matchAll(/```sh\n(.*?)```/gs);
  let address;
  for (const command of [...blocks].flatMap(([, block]) => block.trim().split("\n"))) {
    if (!command.includes("--serve")) {
      execFileSync("sh", ["-c", command], { ...options, stdio: "pipe" });
      continue;
    }
    const server = spawn("sh", ["-c", `exec ${command} --port 0`], options);
    t.after(() => server.kill());
    for await (const line of createInterface(server.stdout)) {
      address = line.match(/^http:\S+/)?.[0];
      if (address) break;
    }
  }

  const { page, errors } = await browse(t, address);
  const chat = page.locator("actwise-chat");
  await say(chat, "My toaster is cracked.");
  const replies = await offered(chat);
  assert.deepEqual(await chat.locator(".turn .act").allTextContents(), ["complaint"]);
  assert.equal(replies[0].act, "apology");
  assert.match(replies[0].text, /sorry|apolog/i);

  await say(chat, "Мой тостер сломался.");
  await chat.getByText("only guessing").waitFor();
  assert.deepEqual(errors, []);
  assert.match(readFileSync(join(cwd, "runs/generator/report.html"), "utf8"), /spaced samples/);
});
