/** What callers of the engine give and get. */

export interface Turn {
  speaker: string;
  text: string;
  /** The turn's act, where it is known. */
  act?: string;
}

export interface Act {
  name: string;
  description: string;
}

/** A probability for each act. */
export type Probabilities = Record<string, number>;

export interface TaggedTurn {
  speaker: string;
  text: string;
  /** The tagger's own answer. */
  act: string;
  /** The act that the turn came with. */
  given?: string;
  probs: Probabilities;
  /** The act of the following turn. */
  next: Probabilities;
}

export interface Prediction {
  act: string;
  probs: Probabilities;
}

export interface Reply {
  act: string;
  text: string;
  /** Whether the tagger finds the act in it. Absent while the reply is being written. */
  accepted?: boolean;
}

export type Backend = "webgpu" | "cpu";
export type Role = "tagger" | "predictor" | "generator";

export interface Progress {
  /** A file that both tags and predicts is reported once, as the predictor. */
  model: Role;
  /** Bytes so far. */
  loaded: number;
  /** Bytes in all, if the host says. */
  total: number | undefined;
}

export interface LoadOptions {
  /** `auto` takes WebGPU on a real adapter only; `webgpu` takes a software adapter too. */
  backend?: Backend | "auto";
  /** Addresses of model files, in place of those that lie beside the script. */
  models?: Partial<Record<Role, string | URL>>;
  onProgress?: (progress: Progress) => void;
  signal?: AbortSignal;
}

export interface ReplySettings {
  /** Every act, if left out. */
  acts?: string[];
  /** Text that each reply continues, even from the middle of a word. */
  startsWith?: string;
  decode?: "rerank" | "greedy" | "sample" | "beam";
  /** How strongly to prefer words that show the act; 0 decodes as the paper does. */
  guidance?: number;
  /** For `rerank`: how many to write for each reply. */
  candidates?: number;
  /** False lets replies hold slurs and obscenity. */
  filter?: boolean;
  /** For `sample` and `rerank`. */
  temperature?: number;
  /** For `sample` and `rerank`: a whole number, 0 or more. */
  seed?: number;
}

export interface ReplyOptions extends ReplySettings {
  /** Gets a reply's whole text each time it changes; reranking and beam search may replace it. */
  onText?: (reply: Reply) => void;
  signal?: AbortSignal;
}

export const ERROR_CODES = ["input", "download", "model", "device", "disposed"] as const;
export type ErrorCode = (typeof ERROR_CODES)[number];

export class ActwiseError extends Error {
  override readonly name = "ActwiseError";

  constructor(
    readonly code: ErrorCode,
    message: string,
  ) {
    super(message);
  }
}
