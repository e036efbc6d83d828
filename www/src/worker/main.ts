/** The worker, where all computation happens. Its messages are in `protocol.ts`. */

import * as cpu from "#wasm/cpu";
import * as webgpu from "#wasm/webgpu";
import type { Call, Calls, FromWorker, Method, Question, ToWorker } from "../protocol.js";
import { ActwiseError, asActwiseError, type Backend, type Reply } from "../types.js";
import { obtain } from "./cache.js";

/** Set by the build: a hash of each wasm file that this script's bindings fit. */
declare const WASM_VERSIONS: Record<Backend, string>;

/** Models download while it is still on its way. */
let runtime: Promise<cpu.Runtime>;
const running = new Map<number, AbortController>();

type Handlers = {
  [M in Method]: (
    input: Calls[M]["input"],
    emit: (event: Calls[M]["event"]) => void,
    signal: AbortSignal,
  ) => Promise<Calls[M]["result"]>;
};

const handlers: Handlers = {
  async start({ backend, url }, onProgress, signal) {
    const wasm = { cpu, webgpu }[backend];
    const use = (bytes: BufferSource) =>
      wasm.default({ module_or_path: bytes }).catch((error: unknown) => {
        throw new ActwiseError("model", `cannot run ${url}: ${asActwiseError(error).message}`);
      });
    runtime = obtain({ url, version: WASM_VERSIONS[backend], use, onProgress, signal })
      .then(() => wasm.Runtime.open())
      .catch((error: unknown) => {
        throw new ActwiseError("device", asActwiseError(error).message);
      });
    await runtime;
  },

  load({ url }, onProgress, signal) {
    const use = async (bytes: Uint8Array) => {
      const opened = await runtime;
      signal.throwIfAborted();
      return JSON.parse(opened.load(url, bytes));
    };
    return obtain({ url, use, onProgress, signal });
  },

  unload: async ({ url }) => (await runtime).unload(url),
  check: async ({ cast }) => (await runtime).check(cast),
  tag: reading("tag"),
  predict: reading("predict"),
  attention: reading("attention"),

  async reply({ cast, turns, settings }, emit, signal) {
    const search = (await unlessOvertaken(signal)).reply(cast, turns, settings);
    try {
      let replies: Reply[] = [];
      for (let more = true; more && !signal.aborted; await readMessages()) {
        more = await search.step();
        const before = replies;
        replies = JSON.parse(search.current());
        replies.filter((reply, at) => reply.text !== (before[at]?.text ?? "")).forEach(emit);
      }
      return replies;
    } finally {
      search.free();
    }
  },
};

function reading(method: "tag" | "predict" | "attention") {
  return async ({ cast, turns }: Question, _: unknown, signal: AbortSignal) =>
    JSON.parse(await (await unlessOvertaken(signal))[method](cast, turns));
}

/** Calls that were aborted while the worker was busy are dropped, so no backlog builds up. */
async function unlessOvertaken(signal: AbortSignal): Promise<cpu.Runtime> {
  await readMessages();
  signal.throwIfAborted();
  return runtime;
}

/** Lets waiting messages, such as an abort, be handled. A timer would add 4 ms each time. */
function readMessages(): Promise<void> {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(null);
  });
}

async function answer<M extends Method>({ id, method, input }: Call<M>): Promise<void> {
  const send = (message: FromWorker) => postMessage(message);
  const stop = new AbortController();
  running.set(id, stop);
  try {
    const emit = (value: unknown) => send({ id, kind: "event", value });
    send({ id, kind: "result", value: await handlers[method](input, emit, stop.signal) });
  } catch (thrown) {
    const { code, message } = asActwiseError(thrown);
    send({ id, kind: "error", code, message });
  } finally {
    running.delete(id);
  }
}

self.onmessage = ({ data }: MessageEvent<ToWorker>) => {
  if (data.method === "abort") running.get(data.id)?.abort();
  else void answer(data);
};
