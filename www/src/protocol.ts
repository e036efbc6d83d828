/**
 * The messages between the page and the worker. The page sends a call with a fresh `id`, and may
 * later abort it. The worker answers with any number of events, then one result or one error.
 * `start` is the first call. A second may add the WebGPU build, for a generator that is to `race`:
 * it is timed on the GPU and the CPU, and stays on the faster.
 */

import type {
  Act,
  Attended,
  Backend,
  ErrorCode,
  Prediction,
  Reply,
  TaggedTurn,
  Transfer,
} from "./types.js";

/** Both are JSON, as the wasm engine reads it. `cast` lists the models to use as `[role, url]`. */
export interface Question {
  cast: string;
  turns: string;
}

export interface Loaded {
  acts: Act[];
  gpu: boolean;
}

export interface Calls {
  start: { input: { backend: Backend; url: string }; event: Transfer; result: unknown };
  load: { input: { url: string; race: boolean }; event: Transfer; result: Loaded };
  unload: { input: { url: string }; event: never; result: unknown };
  check: { input: { cast: string }; event: never; result: number };
  checkGenerator: { input: { cast: string; generator: string }; event: never; result: unknown };
  tag: { input: Question; event: never; result: TaggedTurn[] };
  predict: { input: Question; event: never; result: Prediction };
  attention: { input: Question; event: never; result: Attended[][] };
  reply: {
    input: Question & { generator: string; settings: string };
    event: Reply;
    result: Reply[];
  };
}

export type Method = keyof Calls;

export interface Call<M extends Method> {
  id: number;
  method: M;
  input: Calls[M]["input"];
}

export type ToWorker = Call<Method> | { id: number; method: "abort" };

export type FromWorker =
  | { id: number; kind: "event" | "result"; value: unknown }
  | { id: number; kind: "error"; code: ErrorCode; message: string };
