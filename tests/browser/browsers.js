// Finds the browsers. Run as a program with a browser's name, it succeeds only if that one is there.

import { existsSync, realpathSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

function find(names, lastResort) {
  const folders = process.env.PATH.split(delimiter);
  const onPath = names.flatMap((name) => folders.map((folder) => join(folder, name)));
  return [...onPath, lastResort].find(existsSync);
}

export const browsers = {
  chromium:
    process.env.CHROMIUM ??
    find(["chromium", "chromium-browser", "google-chrome"], chromium.executablePath()),
  firefox:
    process.env.FIREFOX ??
    find(["firefox-esr", "firefox"], "/Applications/Firefox.app/Contents/MacOS/firefox"),
};

if (realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)) {
  process.exitCode = browsers[process.argv[2]] ? 0 : 1;
}
