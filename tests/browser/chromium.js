// Finds a Chromium. Run as a program, it succeeds only if there is one.

import { existsSync, realpathSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

const onPath = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
  process.env.PATH.split(delimiter).map((folder) => join(folder, name)),
);
export const executablePath =
  process.env.CHROMIUM ?? [...onPath, chromium.executablePath()].find(existsSync);

if (realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)) {
  process.exitCode = executablePath ? 0 : 1;
}
