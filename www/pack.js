// Packs the site in dist/, without its models, for an `actwise` program that has no checkout.
// Usage: node www/pack.js ARCHIVE | prebuilt | check

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";

const SOURCES = ["model-core/src", "web/src", "www/src", "www/public"];
const STAMP = "www/prebuilt/sources.sha256";

function filesIn(folder) {
  const all = readdirSync(folder, { recursive: true }).sort();
  return all.filter((name) => statSync(join(folder, name)).isFile() && !/(^|\/)\./.test(name));
}

function stamp() {
  const hash = createHash("sha256");
  const files = SOURCES.flatMap((folder) => filesIn(folder).map((name) => join(folder, name)));
  for (const file of [...files, "www/build.js"]) hash.update(file).update(readFileSync(file));
  return `${hash.digest("hex")}\n`;
}

function pack(archive, leftOut, level) {
  const files = filesIn("dist").filter((name) => !leftOut.test(name));
  const flags = ["--format=ustar", "--numeric-owner", "-cf", "-", "-C", "dist"];
  const options = { maxBuffer: 1 << 28, env: { ...process.env, COPYFILE_DISABLE: "1" } };
  writeFileSync(archive, gzipSync(execFileSync("tar", [...flags, ...files], options), { level }));
}

const job = process.argv[2];
if (job === "check") {
  if (readFileSync(STAMP, "utf8") !== stamp()) {
    console.error("www/prebuilt is older than its sources; run `make prebuilt` and commit it.");
    process.exitCode = 1;
  }
} else if (job === "prebuilt") {
  pack("www/prebuilt/page.tar.gz", /\.safetensors$|^types\/|webgpu_bg/, 9);
  writeFileSync(STAMP, stamp());
} else {
  pack(job, /\.safetensors$|^types\//, 6);
}
