// Peak memory, as Linux counts it.

import { existsSync, readFileSync, writeFileSync } from "node:fs";

const kilobytes = (pid, field) =>
  Number(readFileSync(`/proc/${pid}/status`, "utf8").match(`${field}:\\s*(\\d+)`)[1]);

/**
 * The most that `work` adds to the resident memory of a page's process, which has its workers. The
 * browser's own program, which all its processes share, is left out.
 */
export async function peakMegabytes(browser, work) {
  const session = await browser.newBrowserCDPSession();
  const { processInfo } = await session.send("SystemInfo.getProcessInfo");
  const pids = processInfo.filter(({ type }) => type === "renderer").map(({ id }) => id);
  const peak = (pid) =>
    existsSync(`/proc/${pid}`) ? kilobytes(pid, "VmHWM") - kilobytes(pid, "RssFile") : 0;
  // Sets each high-water mark back to what is resident now.
  for (const pid of pids) writeFileSync(`/proc/${pid}/clear_refs`, "5");
  const before = pids.map(peak);
  await work();
  return Math.round((Math.max(...pids.map((pid, at) => peak(pid) - before[at])) * 1024) / 1e6);
}
