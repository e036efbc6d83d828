/** Starting the worker, from any origin and under any policy that allows it. */

interface Policy {
  createScriptURL(url: string): string;
}

declare const trustedTypes: { createPolicy(name: string, rules: Policy): Policy };

let policy: Policy | undefined;
const stubs = new Map<string, string>();

/** A page that requires Trusted Types takes a worker's address only through a policy. */
function trusted(url: string): string {
  if (!policy) {
    policy = { createScriptURL: (url) => url };
    try {
      policy = trustedTypes.createPolicy("actwise", policy);
    } catch {
      // The browser has no Trusted Types, or the page leaves it to a policy of its own.
    }
  }
  return policy.createScriptURL(url);
}

export function spawn(url: string): Worker {
  const start = (url: string) => new Worker(trusted(url), { type: "module", name: "actwise" });
  if (new URL(url).origin === location.origin) return start(url);
  // A worker must be of the page's origin, but it may import from another.
  const stub =
    stubs.get(url) ??
    URL.createObjectURL(new Blob([`import ${JSON.stringify(url)};`], { type: "text/javascript" }));
  stubs.set(url, stub);
  return start(stub);
}
