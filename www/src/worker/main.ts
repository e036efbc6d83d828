/** The worker, where all computation happens. Its messages are in `protocol.ts`. */

import * as cpu from "#wasm/cpu";
import * as webgpu from "#wasm/webgpu";
import type { Call, Calls, FromWorker, Method, Question, ToWorker } from "../protocol.js";
import { ActwiseError, asActwiseError, type Backend, type Reply } from "../types.js";
import { obtain } from "./cache.js";
import type { Chunks } from "./download.js";

/** Set by the build: a hash of each wasm file that this script's bindings fit. */
declare const WASM_VERSIONS: Record<Backend, string>;

/** Each build that has been asked for. Models download while one is still on its way. */
const runtimes = new Map<Backend, Promise<cpu.Runtime>>();
/** The first of them, which holds every model but a generator that has raced. */
let main: Promise<cpu.Runtime>;
const models = new Map<string, { runtime: cpu.Runtime; acts: string }>();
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
    const use = async (chunks: Chunks) => {
      const parts = [];
      for await (const chunk of chunks) parts.push(chunk);
      const bytes = await new Blob(parts).arrayBuffer();
      await wasm.default({ module_or_path: bytes }).catch((error: unknown) => {
        throw new ActwiseError("model", `cannot run ${url}: ${asActwiseError(error).message}`);
      });
    };
    const open = () =>
      obtain({ url, version: WASM_VERSIONS[backend], use, onProgress, signal })
        .then(() => wasm.Runtime.open())
        .catch((error: unknown) => {
          throw new ActwiseError("device", asActwiseError(error).message);
        });
    const runtime = runtimes.get(backend)?.catch(open) ?? open();
    runtimes.set(backend, runtime);
    main ??= runtime;
    await runtime;
  },

  load({ url, race }, onProgress, signal) {
    const use = async (chunks: Chunks) => {
      const runtime = await ((race && runtimes.get("webgpu")) || main);
      const receipt = runtime.receive(url, race);
      try {
        for await (const chunk of chunks) receipt.push(chunk);
      } catch (error) {
        receipt.free();
        throw error;
      }
      const prepared = await runtime.prepare(receipt);
      try {
        signal.throwIfAborted();
        const acts = runtime.keep(prepared);
        models.set(url, { runtime, acts });
        return { acts: JSON.parse(acts), gpu: prepared.gpu };
      } finally {
        prepared.free();
      }
    };
    return obtain({ url, use, onProgress, signal });
  },

  async unload({ url }) {
    models.get(url)?.runtime.unload(url);
    models.delete(url);
  },

  check: async ({ cast }) => (await main).check(cast),
  checkGenerator: async (input) => void writerOf(await main, input),
  tag: reading("tag"),
  predict: reading("predict"),
  attention: reading("attention"),

  async reply(input, emit, signal) {
    const reader = await unlessOvertaken(signal);
    const { writer, cast } = writerOf(reader, input);
    const verdicts = reader.judge(input.cast, input.turns);
    let search: cpu.Replies | undefined;
    try {
      search = writer.reply(cast, input.turns, input.settings);
      let replies: Reply[] = [];
      for (let more = true; more && !signal.aborted; await readMessages()) {
        more = await search.step(verdicts);
        const before = replies;
        replies = JSON.parse(search.current());
        const isNews = ({ text, accepted }: Reply, at: number) =>
          text !== (before[at]?.text ?? "") || accepted !== before[at]?.accepted;
        replies.filter(isNews).forEach(emit);
      }
      return replies;
    } finally {
      search?.free();
      verdicts.free();
    }
  },
};

/** The build that holds the generator. Throws unless it is one, with the tagger's acts. */
function writerOf(
  reader: cpu.Runtime,
  { cast: tagger, generator }: Calls["checkGenerator"]["input"],
) {
  const { runtime: writer = reader, acts = "[]" } = models.get(generator) ?? {};
  const cast = JSON.stringify([["generator", generator]]);
  writer.check(cast);
  reader.agree(tagger, generator, acts);
  return { writer, cast };
}

function reading(method: "tag" | "predict" | "attention") {
  return async ({ cast, turns }: Question, _: unknown, signal: AbortSignal) =>
    JSON.parse(await (await unlessOvertaken(signal))[method](cast, turns));
}

/** Calls that were aborted while the worker was busy are dropped, so no backlog builds up. */
async function unlessOvertaken(signal: AbortSignal): Promise<cpu.Runtime> {
  await readMessages();
  signal.throwIfAborted();
  return main;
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
