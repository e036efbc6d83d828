/** The benchmark page: the default models on each backend, in the visitor's browser. */

import { type Backend, type Engine, load, type Turn, webgpuObstacle } from "actwise";
import { copies, find, make, messageOf } from "./page.js";

const RUNS = 5;
const TEXTS = [
  "Hi Dana, are you free on Thursday afternoon?",
  "I think so, but I have to pick up my sister at five.",
  "Could you look over my report before you go? It's only ten pages.",
  "Sure, send it over.",
  "Thanks! The numbers in the last section still worry me.",
];
let written = 0;

/** No two last turns are alike, or the models would remember them. */
function dialogue(): Turn[] {
  const texts = [...TEXTS.slice(0, -1), `${10 + written++} times over: ${TEXTS.at(-1)}`];
  return texts.map((text, at) => ({ speaker: at % 2 ? "B" : "A", text }));
}

async function time(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Each gives milliseconds. */
const CASES: Record<string, (engine: Engine) => Promise<number>> = {
  "A new turn’s tag and the next act": (engine) => time(() => engine.tag(dialogue())),
  "The first suggestion": async (engine) => {
    const [start, settled] = [performance.now(), [] as number[]];
    await engine.reply(dialogue(), {
      onText: ({ accepted }) => accepted !== undefined && settled.push(performance.now()),
    });
    return Math.min(...settled) - start;
  },
  "All four suggestions": (engine) => time(() => engine.reply(dialogue())),
  "16 tokens under each of four acts": (engine) =>
    time(() => engine.reply(dialogue(), { decode: "greedy", tokens: 16 })),
  "Each token of one reply": async (engine) => {
    const turns = dialogue();
    const write = (tokens: number) =>
      engine.reply(turns, { decode: "greedy", acts: ["inform"], tokens });
    await write(1);
    return (await time(() => write(32))) / 32;
  },
};

const [button, note] = [find<HTMLButtonElement>("#run"), find("#note")];
const rows = Object.entries(CASES).map(([name, measure]) => {
  const cells = { cpu: make("td", "", "–"), webgpu: make("td", "", "–") };
  const heading = Object.assign(make("th", "", name), { scope: "row" });
  find("tbody").append(make("tr", "", heading, cells.cpu, cells.webgpu));
  return { name, measure, cells };
});

async function run(backend: Backend): Promise<void> {
  const where = backend === "cpu" ? "the CPU" : "WebGPU";
  const engine = await load({
    backend,
    onProgress: ({ loaded }) => {
      note.textContent = `Loading for ${where}: ${(loaded / 1e6).toFixed(0)} MB`;
    },
  });
  try {
    await engine.loadGenerator();
    for (const { name, measure, cells } of rows) {
      note.textContent = `On ${where}: ${name}`;
      const times = [];
      // The first run is a warm-up.
      while (times.length <= RUNS) times.push(await measure(engine));
      if (engine.backend !== backend) throw new Error(engine.backendReason);
      const median = times.slice(1).sort((a, b) => a - b)[RUNS >> 1] ?? Number.NaN;
      cells[backend].textContent = `${median.toFixed(median < 100 ? 1 : 0)} ms`;
    }
  } finally {
    engine.dispose();
  }
}

/** The adapter's name. Throws where `auto` would not use it, as for a software one. */
async function realAdapter(): Promise<string> {
  const obstacle = await webgpuObstacle();
  if (obstacle) throw new Error(obstacle);
  const adapter = await navigator.gpu.requestAdapter({ powerPreference: "high-performance" });
  const { vendor, architecture, description } = adapter?.info ?? {};
  return [vendor, architecture, description].filter(Boolean).join(" ");
}

button.addEventListener("click", async () => {
  button.disabled = true;
  for (const cell of rows.flatMap(({ cells }) => Object.values(cells))) cell.textContent = "–";
  let untimed = "Nothing was timed";
  try {
    await run("cpu");
    untimed = "WebGPU was not timed";
    const adapter = await realAdapter();
    await run("webgpu");
    note.textContent = `Done. The GPU is: ${adapter || "unnamed"}.`;
  } catch (error) {
    note.textContent = `${untimed}: ${messageOf(error)}.`;
  }
  button.disabled = false;
});

const report = () =>
  [
    ...[...find<HTMLTableElement>("table").rows].map(({ cells }) =>
      [...cells].map(({ textContent }) => textContent).join("\t"),
    ),
    note.textContent,
    navigator.userAgent,
  ].join("\n");
copies(find("#copy"), find("#copy-note"), report, "Copied.");
