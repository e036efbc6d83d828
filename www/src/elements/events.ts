/** The elements' events. All bubble, and cross shadow roots. */

import type { Engine } from "../engine.js";
import type { ActwiseError, Prediction, Reply, Role, Transfer, Turn } from "../types.js";

export interface ActwiseEvents {
  "actwise-progress": CustomEvent<Transfer & { file: Role | "engine" }>;
  /** The engine can tag and predict. It is the element's, which disposes of it. */
  "actwise-ready": CustomEvent<{ engine: Engine }>;
  /** `turns` are those that were read: in a chat, they end with the draft. */
  "actwise-predict": CustomEvent<Prediction & { turns: readonly Turn[] }>;
  "actwise-suggestions": CustomEvent<{ replies: Reply[]; draft: string; milliseconds: number }>;
  /** Cancel it to use the reply in a way of your own. */
  "actwise-pick": CustomEvent<Reply>;
  /** The user has added a turn to a chat. */
  "actwise-turn": CustomEvent<Turn>;
  /** The user has emptied a chat. */
  "actwise-restart": CustomEvent<null>;
  "actwise-error": CustomEvent<ActwiseError>;
}

declare global {
  interface GlobalEventHandlersEventMap extends ActwiseEvents {}
}
