// Times the shipped models through the command line and the JavaScript API: `make bench`.

import { execFileSync } from "node:child_process";
import { open, program } from "./harness.js";

const TEXTS = [
  "Hi Dana, are you free on Thursday afternoon?",
  "I think so, but I have to pick up my sister at five.",
  "Could you look over my report before you go? It's only ten pages.",
  "Sure, send it over.",
  "Thanks! The numbers in the last section still worry me, and I can't tell why.",
  "Did you use this year's prices or last year's?",
  "Last year's.",
];
const dialogue = (length, shift) =>
  Array.from({ length }, (_, at) => ({
    speaker: "AB"[at % 2],
    text: TEXTS[(at + shift) % TEXTS.length],
  }));

/** Prints the median of seven runs, each on other turns. */
async function report(name, time) {
  const times = [];
  for (const shift of TEXTS.keys()) times.push(await time(shift));
  console.log(
    `${name.padEnd(52)}${times
      .sort((a, b) => a - b)[3]
      .toFixed(1)
      .padStart(8)} ms`,
  );
}

for (const [count, ...args] of [
  [1, "tag"],
  [1, "reply"],
  [2000, "tag"],
  [2000, "predict"],
  [50, "reply"],
]) {
  await report(`actwise ${args.join(" ")}, ${count} × 5 turns`, (shift) => {
    const line = (_, at) => JSON.stringify({ turns: dialogue(5, shift + at) });
    const input = Array.from({ length: count }, line).join("\n");
    const start = performance.now();
    execFileSync(program, [...args, "-", "--device", "cpu"], { input, maxBuffer: 1e9 });
    return performance.now() - start;
  });
}

const cleanups = [];
const { page } = await open({ after: (cleanup) => cleanups.push(cleanup) }, "blank.html");
await report("load, all three models, from loopback", () =>
  page.evaluate(async () => {
    window.engine?.dispose();
    const start = performance.now();
    window.engine = await (await import("./actwise.js")).load({ backend: "cpu" });
    await engine.loadGenerator();
    return performance.now() - start;
  }),
);
for (const [method, length, options] of [
  ["tag", 5],
  ["tag", 500],
  ["predict", 5],
  ["predict", 500],
  ["reply", 5],
  ["reply", 500],
  ["reply", 5, { decode: "greedy" }],
  ["reply", 5, { decode: "greedy", guidance: 0 }],
]) {
  await report(`${method}, ${length} turns ${JSON.stringify(options) ?? ""}`, (shift) =>
    page.evaluate(
      async ([method, ...args]) => {
        const start = performance.now();
        await engine[method](...args);
        return performance.now() - start;
      },
      [method, dialogue(length, shift), options],
    ),
  );
}
for (const cleanup of cleanups) await cleanup();
