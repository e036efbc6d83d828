/**
 * Keeping files on the device. A file is kept only once it has been put to use, and a cache that
 * is full, forbidden or damaged costs only a download.
 */

import { asActwiseError, type Transfer } from "../types.js";
import { type Bytes, type Chunks, chunksOf, DownloadError, download } from "./download.js";

const CACHE = "actwise";
/** A host that takes longer to say whether a file has changed counts as out of reach. */
const PATIENCE_MS = 5000;

interface Wanted<T> {
  url: string;
  /** The version that is wanted, where that is known without asking the host. */
  version?: string;
  /** Reads to the end, or throws: a `model` error if the bytes are not the file. */
  use(chunks: Chunks): Promise<T>;
  onProgress(progress: Transfer): void;
  signal: AbortSignal;
}

export async function obtain<T>({ url, version, use, onProgress, signal }: Wanted<T>): Promise<T> {
  const cache = await quietly(() => caches.open(CACHE));
  const kept = await quietly(() => cache?.match(url));
  const keptVersion = kept && versionOf(kept.headers);
  const useKept = async () => {
    if (!kept?.body || kept.bodyUsed) return undefined;
    let loaded = 0;
    try {
      const value = await use(
        watched(chunksOf(url, kept.body), ({ length }) => (loaded += length)),
      );
      onProgress({ loaded, total: loaded, cached: true });
      return { value };
    } catch (error) {
      if (["model", "download"].includes(asActwiseError(error).code)) return undefined;
      throw error;
    }
  };

  if (keptVersion && (version ? version === keptVersion : await isCurrent(url, keptVersion))) {
    const used = await useKept();
    if (used) return used.value;
  }
  // The browser's own cache helps only where this one cannot keep a copy or tell its age.
  const mode = cache && (!kept || keptVersion) ? "no-store" : "no-cache";
  const done = new AbortController();
  try {
    const request = { cache: mode, signal: AbortSignal.any([signal, done.signal]) } as const;
    const { chunks, headers } = await download(url, request, onProgress);
    const copy = cache && copying(cache, url, version ?? versionOf(headers), done.signal);
    const value = await use(watched(chunks, (chunk) => copy?.write(chunk)));
    await copy?.keep();
    return value;
  } catch (error) {
    const outage = error instanceof DownloadError && error.outage && !signal.aborted;
    const used = outage && !version && (await useKept());
    if (used) return used.value;
    throw error;
  } finally {
    done.abort();
  }
}

async function* watched(chunks: Chunks, see: (chunk: Bytes) => unknown): Chunks {
  for await (const chunk of chunks) {
    await see(chunk);
    yield chunk;
  }
}

/** A cache stores nothing until the body has ended well, so an abandoned copy changes nothing. */
function copying(cache: Cache, url: string, etag: string | null, abandon: AbortSignal) {
  const { readable, writable } = new TransformStream<Bytes, Bytes>();
  const body = new Response(readable, etag ? { headers: { etag } } : {});
  const [stored, writer] = [quietly(() => cache.put(url, body)), writable.getWriter()];
  abandon.addEventListener("abort", () => quietly(() => writer.abort(abandon.reason)));
  return {
    // Waiting keeps chunks from piling up. A cache that has given up may never take one.
    write: (chunk: Bytes) => Promise.race([quietly(() => writer.write(chunk)), stored]),
    keep() {
      void quietly(() => writer.close());
      return stored;
    },
  };
}

function versionOf(headers: Headers): string | null {
  // Hosts weaken the tag of a response that they compress, and may not compress for HEAD.
  return headers.get("etag")?.replace(/^W\//, "") ?? headers.get("last-modified");
}

/** Asks with HEAD: to another origin, a conditional GET would need a preflight. */
async function isCurrent(url: string, version: string): Promise<boolean> {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const answer = await quietly(() => fetch(url, { method: "HEAD", cache: "no-store", signal }));
  return answer ? answer.ok && versionOf(answer.headers) === version : signal.aborted;
}

async function quietly<T>(attempt: () => T): Promise<Awaited<T> | undefined> {
  try {
    return await attempt();
  } catch {
    return undefined;
  }
}
