/** The package: the headless API, and two custom elements that importing it defines. */

import { ActwiseChat } from "./elements/chat.js";
import { ActwiseSuggest } from "./elements/suggest.js";

export { webgpuObstacle } from "./adapter.js";
export type { ActwiseEvents } from "./elements/events.js";
export type { Labels } from "./elements/labels.js";
export { type Engine, load } from "./engine.js";
export type {
  Act,
  Attended,
  Backend,
  CallOptions,
  ErrorCode,
  LoadOptions,
  Models,
  Prediction,
  Probabilities,
  Progress,
  Reply,
  ReplyOptions,
  ReplySettings,
  Role,
  TaggedTurn,
  Transfer,
  Turn,
} from "./types.js";
export { ActwiseError } from "./types.js";
export { ActwiseChat, ActwiseSuggest };

declare global {
  interface HTMLElementTagNameMap {
    "actwise-chat": ActwiseChat;
    "actwise-suggest": ActwiseSuggest;
  }
}

// A server has no registry, and a page may import two copies of the package.
if ("customElements" in globalThis && !customElements.get("actwise-chat")) {
  customElements.define("actwise-chat", ActwiseChat);
  customElements.define("actwise-suggest", ActwiseSuggest);
}
