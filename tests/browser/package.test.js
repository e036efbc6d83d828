// The packed tarball, installed outside the checkout.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { gzipSync } from "node:zlib";
import * as vite from "vite";
import { browse, html } from "./harness.js";
import { path, serve } from "./host.js";
import { ASKED, offered, suggest } from "./widgets.js";

const app = mkdtempSync(join(tmpdir(), "actwise-app-"));
const run = (command, ...args) => execFileSync(command, args, { cwd: app, encoding: "utf8" });
const node = (script) => run(process.execPath, "--input-type=module", "--eval", script);
const write = (name, text) => writeFileSync(join(app, name), text);

before(() => {
  write("package.json", '{ "private": true, "type": "module" }');
  const tarball = run("npm", "pack", path("www"), "--silent").trim();
  run("npm", "install", `./${tarball}`, "--offline", "--no-audit", "--no-fund");
  for (const name of ["react", "react-dom"]) {
    symlinkSync(path(`node_modules/${name}`), join(app, "node_modules", name));
  }
  write("index.html", html('<div id="app"></div><script type="module" src="./app.jsx"></script>'));
  write(
    "app.jsx",
    `import "actwise";
    import { StrictMode, useState } from "react";
    import { createRoot } from "react-dom/client";

    function App() {
      const [text, setText] = useState("");
      const [picked, setPicked] = useState("");
      return (
        <>
          <textarea id="field" value={text} onChange={(event) => setText(event.target.value)} />
          <actwise-suggest for="field" limit="1" turns={${JSON.stringify(ASKED)}}
            settings={{ decode: "greedy" }} onactwise-pick={(event) => setPicked(event.detail.act)} />
          <output>{picked}: {text}</output>
        </>
      );
    }
    createRoot(document.querySelector("#app")).render(<StrictMode><App /></StrictMode>);`,
  );
});
after(() => rmSync(app, { recursive: true }));

/** Completes a begun reply with the models that the bundler copied. */
async function completes(t, url) {
  const { page, errors } = await browse(t, url);
  await page.locator("#field").fill("It ");
  const [reply] = await offered(page.locator("actwise-suggest"));
  assert.match(reply.text, /^It \w/);
  await page.locator(".reply").click();
  assert.equal(await page.locator("#field").inputValue(), reply.text);
  assert.deepEqual(errors, []);
  return { page, reply };
}

test("it builds and runs under Vite with React, with no configuration", async (t) => {
  await vite.build({ root: app, base: "./", logLevel: "error" });
  const { page, reply } = await completes(t, (await serve(t, { root: join(app, "dist") })).url);
  assert.equal(await page.locator("output").textContent(), `${reply.act}: ${reply.text}`);
});

test("it runs under Vite's development server", async (t) => {
  const server = await vite.createServer({
    root: app,
    logLevel: "error",
    server: { host: "127.0.0.1" },
  });
  t.after(() => server.close());
  await server.listen();
  await completes(t, server.resolvedUrls.local[0]);
});

test("it builds and runs under webpack, with no configuration", async (t) => {
  write(
    "entry.js",
    `import "actwise";
    Object.assign(document.querySelector("actwise-suggest"), {
      turns: ${JSON.stringify(ASKED)},
      settings: { decode: "greedy" },
    });`,
  );
  const build = `import webpack from ${JSON.stringify(import.meta.resolve("webpack"))};
    webpack({ mode: "production", entry: "./entry.js" }, (error, stats) => {
      if (error || stats.hasErrors()) throw error ?? new Error(stats.toString());
    });`;
  node(build);
  const files = { "index.html": html(`${suggest('limit="1"')}<script src="main.js"></script>`) };
  await completes(t, (await serve(t, { root: join(app, "dist"), files })).url);
});

test("importing it on a server touches no browser global", () => {
  const script = `
    const touched = [];
    for (const name of ["window", "self", "document", "navigator", "location", "caches"]) {
      Object.defineProperty(globalThis, name, { get: () => void touched.push(name) });
    }
    const before = Reflect.ownKeys(globalThis);
    const actwise = await import("actwise");
    const added = Reflect.ownKeys(globalThis).filter((name) => !before.includes(name));
    const refusal = await actwise.load().catch((error) => error.message);
    console.log(JSON.stringify([touched, added, Object.keys(actwise), refusal]));`;
  assert.deepEqual(JSON.parse(node(script)), [
    [],
    [],
    ["ActwiseChat", "ActwiseError", "ActwiseSuggest", "load", "webgpuObstacle"],
    "load() needs a browser; on a server, use the command line",
  ]);
});

test("its types hold under strict TypeScript", () => {
  write(
    "typed.ts",
    `import { type Reply, load } from "actwise";
    const chat = document.createElement("actwise-chat");
    chat.labels = { send: "Senden" };
    chat.addEventListener("actwise-pick", ({ detail }) => detail.text.toUpperCase());
    export const replies: Reply[] = await (await load()).reply(chat.turns, { decode: "beam" });
    // @ts-expect-error
    chat.turns = ["Hello"];
    // @ts-expect-error
    await load({ backend: "tpu" });`,
  );
  const flags = ["--strict", "--noEmit", "--module", "nodenext", "--target", "es2022"];
  assert.equal(run(path("node_modules/.bin/tsc"), ...flags, "typed.ts"), "");
});

test("the demo's script and the package's are 30 kB gzipped or less, together", (t) => {
  const [own, demo] = ["actwise", "demo"].map(
    (name) => gzipSync(readFileSync(path(`dist/${name}.js`))).length,
  );
  t.diagnostic(`actwise.js ${own} bytes, demo.js ${demo}`);
  assert.ok(own + demo <= 30_000);
});
