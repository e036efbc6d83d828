/** The worker, where all computation happens. Its messages are in `protocol.ts`. */

import type * as Wasm from "#wasm";
import { webgpuObstacle } from "./adapter";
import type { Call, Calls, FromWorker, Method, ToWorker } from "./protocol";
import { ERROR_CODES, type Reply } from "./types";

let engine: Wasm.Engine;
const running = new Set<number>();

type Handlers = {
  [M in Method]: (
    input: Calls[M]["input"],
    emit: (event: Calls[M]["event"]) => void,
    wanted: () => boolean,
  ) => Promise<Calls[M]["result"]>;
};

const handlers: Handlers = {
  async start({ backend: wish }) {
    const reason = wish === "cpu" ? undefined : await webgpuObstacle(wish === "webgpu");
    const backend = wish === "cpu" || reason ? "cpu" : "webgpu";
    const wasm: typeof Wasm = await import(new URL(`wasm/${backend}.js`, import.meta.url).href);
    await wasm.default();
    engine = await wasm.Engine.open();
    return { backend, reason };
  },

  async load({ roles, url }, emit) {
    const onProgress = (loaded: number, total?: number) => emit({ model: roles[0], loaded, total });
    return JSON.parse(await engine.load(toJson(roles), url, onProgress));
  },

  tag: async ({ turns }) => JSON.parse(await engine.tag(toJson(turns))),

  predict: async ({ turns }) => JSON.parse(await engine.predict(toJson(turns))),

  async reply({ turns, settings }, emit, wanted) {
    const search = engine.reply(toJson(turns), toJson(settings));
    try {
      let replies: Reply[] = [];
      for (let more = true; more && wanted(); await readMessages()) {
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

/** Half of an emoji, as slicing a string leaves, is valid JavaScript but not valid Rust. */
function toJson(value: unknown): string {
  return JSON.stringify(value ?? null, (_, part: unknown) =>
    typeof part === "string" ? part.toWellFormed() : part,
  );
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
  running.add(id);
  try {
    const emit = (value: unknown) => send({ id, kind: "event", value });
    send({ id, kind: "result", value: await handlers[method](input, emit, () => running.has(id)) });
  } catch (thrown) {
    const { name, message } = thrown instanceof Error ? thrown : new Error(String(thrown));
    send({
      id,
      kind: "error",
      code: ERROR_CODES.find((code) => code === name) ?? "device",
      message,
    });
  } finally {
    running.delete(id);
  }
}

self.onmessage = ({ data }: MessageEvent<ToWorker>) => {
  if (data.method === "abort") running.delete(data.id);
  else void answer(data);
};
