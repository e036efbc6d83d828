// Peak memory, as Linux counts it.

import { existsSync, readFileSync, writeFileSync } from "node:fs";

const kilobytes = (pid, field) =>
  Number(readFileSync(`/proc/${pid}/status`, "utf8").match(`${field}:\\s*(\\d+)`)[1]);

/** The most that `work` adds to the resident memory of a page's process, which has its workers. */
export async function peakMegabytes(browser, work) {
  const session = await browser.newBrowserCDPSession();
  const { processInfo } = await session.send("SystemInfo.getProcessInfo");
  const pids = processInfo.filter(({ type }) => type === "renderer").map(({ id }) => id);
  // Sets each high-water mark back to what is resident now.
  for (const pid of pids) writeFileSync(`/proc/${pid}/clear_refs`, "5");
  const before = pids.map((pid) => kilobytes(pid, "VmRSS"));
  await work();
  const added = pids.map((pid, at) =>
    existsSync(`/proc/${pid}`) ? kilobytes(pid, "VmHWM") - before[at] : 0,
  );
  return Math.round((Math.max(...added) * 1024) / 1e6);
}
