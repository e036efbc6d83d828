// Times Actwise beside its peers in one Chromium, and prints a JSON line for each case.
// Usage, through `make bench-browser`: main.js PEERS_FOLDER [CASE…]

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { chromium } from "playwright-core";
import { browsers } from "../browsers.js";
import { counted, counting } from "../counting.js";
import { html, openEngine } from "../harness.js";
import { path, serve } from "../host.js";
import { peakMegabytes } from "./memory.js";
import { throttled } from "./throttle.js";

const [folder, ...chosen] = process.argv.slice(2);
const { contexts, long } = JSON.parse(readFileSync(join(folder, "models/inputs.json")));
const WRITERS = ["actwise", "transformers q4", "transformers q8", "wllama q4", "wllama q8"];
const READERS = ["actwise", "transformers q8", "wllama q5", "wllama q8"];
const ENGINES = {
  actwise: "wasm/cpu_bg.wasm",
  transformers: "node_modules/onnxruntime-web/dist/ort-wasm-simd-threaded.wasm",
  wllama: "node_modules/@wllama/wllama/esm/wasm/wllama.wasm",
};
const LIBRARIES = {
  actwise: ["actwise.js", "worker.js"],
  transformers: [
    "node_modules/@huggingface/transformers/dist/transformers.min.js",
    "models/minilm/tokenizer.json",
  ],
  wllama: ["node_modules/@wllama/wllama/esm/index.min.js"],
};

const cleanups = [];
const t = { after: (cleanup) => cleanups.push(cleanup) };
const browser = await chromium.launch({
  executablePath: browsers.chromium,
  args: ["--disable-gpu"],
});
const sites = {};
for (const name of Object.keys(ENGINES)) {
  const root = name === "actwise" ? path("dist") : folder;
  const source = (file) => readFileSync(path(`tests/browser/race/${file}.js`));
  const files = {
    "blank.html": html(""),
    "entrant.js": source(name),
    "prompt.js": source("prompt"),
  };
  const site = await serve(t, { root, files, etag: true });
  // Code and text are gzipped, as any host would do.
  for (const file of [ENGINES[name], ...LIBRARIES[name]]) {
    const body = gzipSync(readFileSync(join(root, file)), { level: 9 });
    const type = file.endsWith("wasm") ? "application/wasm" : "text/javascript";
    const headers = { "content-type": type, "content-encoding": "gzip" };
    files[file] = (_, response) => response.writeHead(200, headers).end(body);
    site.engineBytes ??= body.length;
  }
  sites[name] = site;
}

const beaten = new Set();
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const round = (value, places = 1) => Number(value.toFixed(places));
const print = (line) => console.log(JSON.stringify(line));

/**
 * Takes a time from each entrant in turn for each sample. A peer that takes thrice as long as
 * another is not asked again in this case.
 */
async function race(about, entrants, samples, time) {
  const times = new Map(entrants.filter((name) => !beaten.has(name)).map((name) => [name, []]));
  for (const sample of samples) {
    for (const [entrant, own] of times) {
      if (!beaten.has(entrant)) own.push(await time(entrant, sample));
    }
    const [, ...peers] = times;
    const least = Math.min(...peers.map(([, own]) => median(own)));
    for (const [peer, own] of peers) if (median(own) > 3 * least) beaten.add(peer);
  }
  const [[, ours_ms], ...peers] = [...times].map(([name, own]) => [name, round(median(own))]);
  const [peer, peer_ms] = peers.toSorted((a, b) => a[1] - b[1])[0];
  const ratio = round(peer_ms / ours_ms, 2);
  print({ ...about, ours_ms, peer, peer_ms, ratio, peers: Object.fromEntries(peers) });
}

/** A page with its own storage, and nothing loaded. */
async function blank(entrant, url = sites[entrant.split(" ")[0]].url) {
  const page = await (await browser.newContext()).newPage();
  await page.goto(`${url}blank.html`);
  return page;
}

const enter = (page, entrant, job) =>
  page.evaluate(
    async ([job, bits]) => {
      window.run = await (await import("./entrant.js"))[job](bits);
    },
    [job, entrant.split(" ")[1]],
  );

const pages = new Map();
/** The milliseconds of a call to an entrant's reader or writer, which stays open. */
async function call(entrant, job, ...args) {
  const key = `${entrant} ${job}`;
  if (!pages.has(key)) {
    pages.set(key, await blank(entrant));
    await enter(pages.get(key), entrant, job);
    // Browsers optimise code only once it has run for a while.
    const warmUps = job === "reader" ? contexts[50][0] : ["Hello.", "Good morning."];
    for (const text of warmUps) await call(entrant, job, [text], 2, 3);
  }
  return pages.get(key).evaluate(async (args) => {
    const start = performance.now();
    await run(...args);
    return performance.now() - start;
  }, args);
}

/** Has the entrant answer all but the last turn, as it would have in a conversation. */
const leadUp = (entrant, job, texts) =>
  texts.length > 1 && call(entrant, job, texts.slice(0, -1), 4, 1);

const CASES = {
  async "four-replies"(name) {
    const time = async (entrant, texts) => {
      await leadUp(entrant, "writer", texts);
      return call(entrant, "writer", texts, 4, 16);
    };
    for (const [turns, samples] of Object.entries(contexts)) {
      await race({ case: name, turns: Number(turns) }, WRITERS, samples.slice(0, 5), time);
    }
  },

  async predict(name) {
    const time = async (entrant, texts) => {
      await leadUp(entrant, "reader", texts);
      return call(entrant, "reader", texts);
    };
    for (const [turns, samples] of Object.entries(contexts)) {
      await race({ case: name, turns: Number(turns) }, READERS, samples.slice(3), time);
    }
  },

  async decode(name) {
    const time = async (entrant, texts) => {
      await call(entrant, "writer", texts, 1, 1);
      return (await call(entrant, "writer", texts, 1, 32)) / 32;
    };
    await race({ case: name, turns: 5 }, WRITERS, contexts[5].slice(6, 11), time);
  },

  async prefill(name) {
    const time = (entrant, texts) => call(entrant, "writer", texts, 1, 1);
    await race({ case: name }, WRITERS, long.slice(0, 21), time);
  },

  async "first-prediction"(name) {
    const time = async (entrant, texts) => {
      const page = await blank(entrant, await throttled(t, sites[entrant.split(" ")[0]].url, 20e6));
      const start = performance.now();
      await enter(page, entrant, "reader");
      await page.evaluate((texts) => run(texts), texts);
      const taken = performance.now() - start;
      await page.close();
      return taken;
    };
    await race({ case: name }, READERS.slice(0, -1), contexts[1].slice(0, 3), time);
  },

  "engine-download"(name) {
    const [[, ours], ...peers] = Object.entries(sites).map(([name, site]) => [
      name,
      round(site.engineBytes / 1e6, 3),
    ]);
    print({ case: name, ours_mb: ours, peers: Object.fromEntries(peers) });
  },

  async memory(name) {
    const page = await blank("actwise");
    for (const from of ["network", "cache"]) {
      const use = async (turns) => {
        const engine = await (await import("./actwise.js")).load({ backend: "cpu" });
        for (let count = 1; count <= turns.length; count += 7)
          await engine.reply(turns.slice(0, count));
      };
      const turns = contexts[50][0].map((text, at) => ({ speaker: "AB"[at % 2], text }));
      const tab = await page.context().newPage();
      await tab.goto(page.url());
      print({
        case: name,
        from,
        ours_mb: await peakMegabytes(browser, () => tab.evaluate(use, turns)),
      });
      await tab.close();
    }
  },

  // A software adapter will do, since nothing is timed. It takes some minutes.
  async "webgpu-step"(name) {
    const { page } = await openEngine(t, "webgpu", { gpu: true, files: counting() });
    const turns = [{ speaker: "A", text: "Lunch?" }];
    const reply = (tokens) =>
      counted(page, () => page.evaluate((args) => engine.reply(...args), [turns, { tokens }]));
    await reply(1);
    const [short, long] = [await reply(1), await reply(2)];
    const added = Object.keys(long).map((count) => [count, long[count] - short[count]]);
    print({ case: name, ...Object.fromEntries(added) });
  },

  async suggestions(name) {
    const page = await blank("actwise");
    await page.evaluate(async () => {
      await import("./actwise.js");
      window.chat = document.body.appendChild(document.createElement("actwise-chat"));
      chat.setAttribute("backend", "cpu");
    });
    const send = (texts) =>
      page.evaluate((texts) => {
        const start = performance.now();
        chat.turns = texts.map((text, at) => ({ speaker: "AB"[at % 2], text }));
        let first;
        const watcher = new MutationObserver(() => {
          if (chat.shadowRoot.querySelector('[aria-disabled="false"]'))
            first ??= performance.now() - start;
        });
        watcher.observe(chat.shadowRoot, { subtree: true, attributes: true });
        return new Promise((resolve) => {
          const done = () => {
            watcher.disconnect();
            resolve([first, performance.now() - start]);
          };
          chat.addEventListener("actwise-suggestions", done, { once: true });
        });
      }, texts);
    await send(["Hello."]);
    for (const [turns, samples] of Object.entries(contexts)) {
      const times = [];
      for (const texts of samples.slice(12, 19)) {
        if (texts.length > 1) await send(texts.slice(0, -1));
        times.push(await send(texts));
      }
      const [first_ms, all_ms] = [0, 1].map((at) => round(median(times.map((both) => both[at]))));
      print({ case: name, turns: Number(turns), first_ms, all_ms });
    }
  },
};

try {
  const usual = Object.keys(CASES).filter((name) => name !== "webgpu-step");
  for (const name of chosen.length ? chosen : usual) {
    if (!CASES[name]) throw new Error(`the cases are ${Object.keys(CASES).join(", ")}`);
    beaten.clear();
    await CASES[name](name);
  }
} finally {
  await browser.close();
  for (const cleanup of cleanups) await cleanup();
}
