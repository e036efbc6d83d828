/**
 * The demo's service worker, which lets the page open with no network. It prefers the network, and
 * answers only for the page's own small files; the package keeps the engine and the models itself.
 */

/** Set by the build. */
declare const PAGE_FILES: string[];

// The `webworker` types cannot be loaded beside the page's.
interface Scope {
  oninstall(event: { waitUntil(work: Promise<unknown>): void }): void;
  onfetch(event: { request: Request; respondWith(response: Promise<Response>): void }): void;
}

const scope = self as unknown as Scope;
const addresses = PAGE_FILES.map((name) => new URL(name, location.href).href);
const cache = () => caches.open("actwise-demo");

scope.oninstall = (event) => event.waitUntil(cache().then((kept) => kept.addAll(addresses)));

scope.onfetch = (event) => {
  const address = event.request.url.replace(/[?#].*/, "").replace(/\/$/, "/index.html");
  if (event.request.method === "GET" && addresses.includes(address)) {
    event.respondWith(answer(event.request, address));
  }
};

async function answer(request: Request, address: string): Promise<Response> {
  try {
    const response = await fetch(request);
    if (response.ok) {
      const copy = response.clone();
      // A full cache keeps its older copy.
      cache()
        .then((kept) => kept.put(address, copy))
        .catch(() => {});
    }
    return response;
  } catch {
    return (await (await cache()).match(address)) ?? Response.error();
  }
}

export {};
