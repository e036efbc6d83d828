/**
 * Keeping files on the device. A file is kept only once it has been put to use, and a cache that
 * is full, forbidden or damaged costs only a download.
 */

import { asActwiseError, type Transfer } from "../types.js";
import { type Bytes, DownloadError, download } from "./download.js";

const CACHE = "actwise";
/** A host that takes longer to say whether a file has changed counts as out of reach. */
const PATIENCE_MS = 5000;

interface Wanted<T> {
  url: string;
  /** The version that is wanted, where that is known without asking the host. */
  version?: string;
  /** Throws a `model` error if the bytes are not the file. */
  use(bytes: Bytes): Promise<T>;
  onProgress(progress: Transfer): void;
  signal: AbortSignal;
}

export async function obtain<T>({ url, version, use, onProgress, signal }: Wanted<T>): Promise<T> {
  const cache = await quietly(() => caches.open(CACHE));
  const kept = await quietly(() => cache?.match(url));
  const keptVersion = kept && versionOf(kept.headers);
  const useKept = async () => {
    const whole = await quietly(() => kept?.arrayBuffer());
    if (!whole) return undefined;
    onProgress({ loaded: whole.byteLength, total: whole.byteLength, cached: true });
    try {
      return { value: await use(new Uint8Array(whole)) };
    } catch (error) {
      if (asActwiseError(error).code === "model") return undefined;
      throw error;
    }
  };

  if (keptVersion && (version ? version === keptVersion : await isCurrent(url, keptVersion))) {
    const used = await useKept();
    if (used) return used.value;
  }
  // The browser's own cache helps only where this one cannot keep a copy or tell its age.
  const mode = cache && (!kept || keptVersion) ? "no-store" : "no-cache";
  try {
    const { bytes, headers } = await download(url, { cache: mode, signal }, onProgress);
    const value = await use(bytes);
    const etag = version ?? versionOf(headers);
    await quietly(() => cache?.put(url, new Response(bytes, etag ? { headers: { etag } } : {})));
    return value;
  } catch (error) {
    const outage = error instanceof DownloadError && error.outage && !signal.aborted;
    const used = outage && !version && (await useKept());
    if (used) return used.value;
    throw error;
  }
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
