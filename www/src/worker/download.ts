/** Fetching a file, with progress. */

import { ActwiseError, asActwiseError, type Transfer } from "../types.js";

export type Bytes = Uint8Array<ArrayBuffer>;
export type Chunks = AsyncIterable<Bytes>;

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

/** The file's pieces are fetched as they are read. */
export async function download(
  url: string,
  request: RequestInit,
  onProgress: (progress: Transfer) => void,
): Promise<{ chunks: Chunks; headers: Headers }> {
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
  report();
  async function* counted(chunks: Chunks): Chunks {
    try {
      for await (const chunk of chunks) {
        loaded += chunk.length;
        timer ??= setTimeout(report, PROGRESS_INTERVAL_MS);
        yield chunk;
      }
    } finally {
      report();
    }
  }
  return { chunks: counted(chunksOf(url, body)), headers };
}

/** Safari's streams are not iterable. */
export async function* chunksOf(url: string, body: ReadableStream<Bytes>): Chunks {
  const reader = body.getReader();
  for (let count = 0; ;) {
    const { done, value } = await reader.read().catch(() => {
      throw new DownloadError(url, `it was cut off after ${count} bytes`, true);
    });
    if (done) return;
    count += value.length;
    yield value;
  }
}
