// Other origins, and strict Content-Security-Policies.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { get } from "node:http";
import { test } from "node:test";
import { html, open, program } from "./harness.js";
import { path, serve } from "./host.js";
import { ASKED, assign, CHAT, embed, expected, heavy, offered, SCRIPT, say } from "./widgets.js";

const CORS = { "access-control-allow-origin": "*" };
const fromElsewhere = (url, body = CHAT) =>
  html(SCRIPT.replace("actwise.js", `${url}actwise.js`) + body);

/** The policies that the manual gives, for a self-hosted copy and for one on another origin. */
const [OWN_POLICY, CDN_POLICY] = readFileSync(path("docs/hosting.md"), "utf8")
  .match(/^Content-Security-Policy: .*/gm)
  .map((line) => line.replace(/^.*?: /, ""));

const watchPolicy = () => {
  window.violations = [];
  addEventListener("securitypolicyviolation", (event) => violations.push(event.violatedDirective));
};

async function assertWorks({ page, errors }) {
  const chat = page.locator("actwise-chat");
  await say(chat, "Where is the station?");
  assert.deepEqual(await offered(chat), expected(ASKED));
  assert.equal(
    await chat.locator(".chat").evaluate((box) => getComputedStyle(box).display),
    "grid",
  );
  assert.deepEqual([await page.evaluate(() => violations), errors], [[], []]);
}

/** An icon would be a violation of the page's own. */
const bare = (page) => page.replace(/<link rel="icon".*?>/, "");

test("script, worker, wasm and models come from another origin, under its policy", async (t) => {
  const cdn = await serve(t, { tiny: true, headers: CORS });
  const allowed = CDN_POLICY.replaceAll("https://cdn.example", new URL(cdn.url).origin);
  const site = await open(t, "site.html", {
    files: { "site.html": bare(fromElsewhere(cdn.url)) },
    headers: { "content-security-policy": `default-src 'none'; img-src 'self'; ${allowed}` },
    init: watchPolicy,
  });
  await assertWorks(site);
  assert.deepEqual(
    site.requests.filter((name) => !name.includes("favicon")),
    ["site.html"],
  );
  assert.equal(heavy(cdn.requests).length, 3);
});

test("a self-hosted copy runs under the smallest policy, and with Trusted Types", async (t) => {
  const trusted = "require-trusted-types-for 'script'; trusted-types actwise";
  const policy = `default-src 'none'; img-src 'self'; ${OWN_POLICY}; ${trusted}`;
  await assertWorks(
    await embed(t, CHAT, { headers: { "content-security-policy": policy }, init: watchPolicy }),
  );
});

test("a policy or a host that forbids too much is named as the cause", async (t) => {
  const [closed, headers] = [await serve(t, { tiny: true }), {}];
  const { page } = await embed(t, CHAT, { headers });
  const chat = page.locator("actwise-chat");
  for (const [policy, tagger, message] of [
    [OWN_POLICY.replace("'wasm-unsafe-eval'", ""), "", /cannot run .*Content Security policy/i],
    [
      OWN_POLICY.replace("connect-src 'self'", "connect-src 'none'"),
      "",
      /cannot download .*Content-Security-Policy/,
    ],
    [`${OWN_POLICY}; worker-src 'none'`, "", /worker .* could not start.*Content-Security-Policy/],
    ["", `${closed.url}models/judge.safetensors`, /cannot download .*judge.*CORS/],
  ]) {
    headers["content-security-policy"] = policy;
    await page.reload();
    await chat.evaluate((chat, tagger) => chat.setAttribute("tagger", tagger), tagger);
    await assign(chat, { turns: ASKED });
    await chat.getByText("Try again").waitFor();
    assert.match(await chat.getByRole("status").textContent(), message);
  }
});

test("`assets` names another folder for the heavy files", async (t) => {
  const cdn = await serve(t, { tiny: true, headers: CORS });
  const body = `<actwise-chat assets="${cdn.url.slice(0, -1)}"></actwise-chat>`;
  const site = await embed(t, body, { init: watchPolicy });
  await assertWorks(site);
  assert.deepEqual([heavy(site.requests).length, heavy(cdn.requests).length], [0, 3]);
});

test("`actwise serve` lets a page on this machine embed from it, and no other", async (t) => {
  const server = spawn(program, ["serve", path("dist"), "--port", "0"]);
  t.after(() => server.kill());
  const url = `${(await once(server.stdout, "data"))[0]}`.trim();
  const body = '<actwise-chat generator="none"></actwise-chat>';
  const { page } = await open(t, "site.html", { files: { "site.html": fromElsewhere(url, body) } });
  const allowed = async (origin) => {
    const [response] = await once(get(`${url}actwise.js`, { headers: { origin } }), "response");
    return response.resume().headers["access-control-allow-origin"] === origin;
  };
  const origins = ["http://localhost:3000", "https://example.com", "http://localhost.example.com"];
  assert.deepEqual(await Promise.all(origins.map(allowed)), [true, false, false]);
  await say(page.locator("actwise-chat"), "Where is the station?");
  await page.locator(".turn .act:not(:empty)").waitFor();
});
