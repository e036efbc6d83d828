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
let written = 0;
/** No two turns are alike, or the models would remember them. */
const dialogue = (length) =>
  Array.from({ length }, (_, at) => ({
    speaker: "AB"[at % 2],
    text: `${written++}. ${TEXTS[written % TEXTS.length]}`,
  }));

/** Prints the median of five runs, each on other turns. */
async function report(name, time) {
  const times = [];
  while (times.length < 5) times.push(await time());
  console.log(
    `${name.padEnd(52)}${times
      .sort((a, b) => a - b)[2]
      .toFixed(1)
      .padStart(8)} ms`,
  );
}

for (const [count, ...args] of [
  [1, "tag"],
  [1, "reply"],
  [200, "tag"],
  [4, "reply"],
]) {
  await report(`actwise ${args.join(" ")}, ${count} × 5 turns`, () => {
    const line = () => JSON.stringify({ turns: dialogue(5) });
    const input = Array.from({ length: count }, line).join("\n");
    const start = performance.now();
    execFileSync(program, [...args, "-", "--device", "cpu"], { input, maxBuffer: 1e9 });
    return performance.now() - start;
  });
}

const cleanups = [];
const { page } = await open({ after: (cleanup) => cleanups.push(cleanup) }, "blank.html");
await report("load, both models, from loopback", () =>
  page.evaluate(async () => {
    window.engine?.dispose();
    const start = performance.now();
    window.engine = await (await import("./actwise.js")).load({ backend: "cpu" });
    await engine.loadGenerator();
    return performance.now() - start;
  }),
);
const timed = (...call) =>
  page.evaluate(async ([method, ...args]) => {
    const start = performance.now();
    await engine[method](...args);
    return performance.now() - start;
  }, call);
for (const [method, options] of [
  ["tag"],
  ["predict"],
  ["reply"],
  ["reply", { decode: "greedy" }],
]) {
  const name = `${method} ${JSON.stringify(options) ?? ""}`;
  await report(`${name}, 5 new turns`, () => timed(method, dialogue(5), options));
  const turns = dialogue(49);
  await timed(method, turns, options);
  await report(`${name}, a 50th turn`, () =>
    timed(method, [...turns, ...dialogue(2).slice(1)], options),
  );
}
for (const cleanup of cleanups) await cleanup();
