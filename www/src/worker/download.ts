/** Fetching a file, with progress. */

import { ActwiseError, asActwiseError, type Transfer } from "../types.js";

export type Bytes = Uint8Array<ArrayBuffer>;

const PROGRESS_INTERVAL_MS = 50;

export class DownloadError extends ActwiseError {
  constructor(
    url: string,
    cause: string,
    /** Whether the network or the host is down, as against the address being wrong. */
    readonly outage: boolean,
  ) {
    super("download", `cannot download ${url}: ${cause}`);
  }
}

export async function download(
  url: string,
  request: RequestInit,
  onProgress: (progress: Transfer) => void,
): Promise<{ bytes: Bytes; headers: Headers }> {
  const { ok, status, headers, body } = await fetch(url, request).catch((error: unknown) => {
    const hint = "the host is out of reach, or CORS or the Content-Security-Policy forbids it";
    throw new DownloadError(url, `${hint} (${asActwiseError(error).message})`, true);
  });
  if (!ok || !body) throw new DownloadError(url, `the host answered ${status}`, status >= 500);

  // A compressed response's length is not the file's, and another origin hides the encoding.
  const length = headers.has("content-encoding") ? 0 : Number(headers.get("content-length"));
  let loaded = 0;
  let timer: ReturnType<typeof setTimeout> | undefined;
  const report = () => {
    clearTimeout(timer);
    timer = undefined;
    const total = length > 0 && length >= loaded ? length : undefined;
    onProgress({ loaded, total, cached: false });
  };
  const counter = new TransformStream<Bytes, Bytes>({
    start: report,
    transform(chunk, next) {
      loaded += chunk.length;
      timer ??= setTimeout(report, PROGRESS_INTERVAL_MS);
      next.enqueue(chunk);
    },
  });
  try {
    const whole = await new Response(body.pipeThrough(counter)).arrayBuffer();
    return { bytes: new Uint8Array(whole), headers };
  } catch {
    throw new DownloadError(url, `it was cut off after ${loaded} bytes`, true);
  } finally {
    report();
  }
}
