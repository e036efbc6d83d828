/**
 * The messages between the page and the worker. The page sends a call with a fresh `id`, and may
 * later abort it. The worker answers with any number of events, then one result or one error.
 */

import type {
  Act,
  Backend,
  ErrorCode,
  Prediction,
  Progress,
  Reply,
  ReplySettings,
  Role,
  TaggedTurn,
  Turn,
} from "./types";

export interface Started {
  backend: Backend;
  /** Why WebGPU is not in use, if it was wanted. */
  reason: string | undefined;
}

export interface Calls {
  start: { input: { backend: Backend | "auto" }; event: never; result: Started };
  load: { input: { roles: [Role, ...Role[]]; url: string }; event: Progress; result: Act[] };
  tag: { input: { turns: Turn[] }; event: never; result: TaggedTurn[] };
  predict: { input: { turns: Turn[] }; event: never; result: Prediction };
  reply: { input: { turns: Turn[]; settings: ReplySettings }; event: Reply; result: Reply[] };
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
