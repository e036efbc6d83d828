// A slow line in front of a loopback host. The browser's own throttling misses some workers.

import { connect, createServer } from "node:net";
import { setTimeout } from "node:timers/promises";

/** Returns `url` behind a line whose connections share `bitsASecond` on the way down. */
export async function throttled(t, url, bitsASecond) {
  const address = new URL(url);
  const port = Number(address.port);
  let busyUntil = 0;
  const server = createServer(async (browser) => {
    const host = connect(port, "127.0.0.1");
    browser.on("error", () => {}).on("close", () => host.destroy());
    browser.pipe(host);
    try {
      for await (const chunk of host) {
        // The allowance makes up for timers that fire late.
        busyUntil =
          Math.max(busyUntil, performance.now() - 5) + (8000 * chunk.length) / bitsASecond;
        await setTimeout(Math.max(0, busyUntil - performance.now()));
        browser.write(chunk);
      }
    } catch {
      // The browser has hung up.
    }
    browser.end();
  });
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
  t.after(() => server.close());
  address.port = server.address().port;
  return address.href;
}
