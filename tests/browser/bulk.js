// Times `tag` on 100,000 turns and on a million, and reads its peak memory from GNU time.
// Usage: make bench-bulk [MODELS="NAME…"]

import { execFileSync } from "node:child_process";
import { appendFileSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import Papa from "papaparse";
import { path } from "./host.js";

const folder = mkdtempSync(join(tmpdir(), "actwise-bulk-"));
const texts = readdirSync(path("recipes/everyday"))
  .filter((name) => name.endsWith(".jsonl"))
  .flatMap((name) =>
    readFileSync(path(`recipes/everyday/${name}`), "utf8")
      .trim()
      .split("\n"),
  )
  .flatMap((line) => JSON.parse(line).replies.map(({ text }) => text));
// Far more than a model remembers, so that each turn is read anew.
const distinct = [...new Set(texts)];

for (const turns of [100_000, 1_000_000]) {
  const [input, report] = [join(folder, `${turns}.csv`), join(folder, "time")];
  appendFileSync(input, "dialogue,speaker,text,row\r\n");
  for (let first = 0; first < turns; first += 10_000) {
    const rows = Array.from({ length: 10_000 }, (_, at) => first + at).map((row) => [
      Math.floor(row / 10),
      "AB"[row % 2],
      distinct[row % distinct.length],
      row,
    ]);
    appendFileSync(input, `${Papa.unparse(rows)}\r\n`);
  }
  const models = process.argv.slice(2).flatMap((name) => ["--model", name]);
  const flags = ["--format", "csv", "--device", "cpu", "--summary", join(folder, "summary.html")];
  const tag = [path("target/release/actwise"), "tag", input, ...flags, ...models];
  const stdio = ["ignore", "ignore", "inherit"];
  execFileSync("time", ["-f", "%e %U %M", "-o", report, ...tag], { stdio });
  const [seconds, cpu, kilobytes] = readFileSync(report, "utf8").split(" ").map(Number);
  const megabytes = Math.round((kilobytes * 1024) / 1e6);
  console.log(JSON.stringify({ turns, distinct: distinct.length, seconds, cpu, megabytes }));
}
rmSync(folder, { recursive: true });
