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
  /** The act of the following turn. Absent if the engine has no predictor. */
  next?: Probabilities;
  /** The turn is mostly outside the model's vocabulary, so its probabilities are nearly even. */
  unfamiliar?: true;
}

export interface Prediction {
  act: string;
  probs: Probabilities;
  /** The last turn is mostly outside the model's vocabulary, so `probs` are nearly even. */
  unfamiliar?: true;
}

/** A word, and its share of the attention that the predictor gave to its turn. */
export interface Attended {
  text: string;
  weight: number;
}

export interface Reply {
  act: string;
  text: string;
  /** Whether the tagger finds the act in it. Absent until the reply is settled. */
  accepted?: boolean;
  /** The turn that it answers is mostly outside the model's vocabulary, so it is not accepted. */
  unfamiliar?: true;
}

export type Backend = "webgpu" | "cpu";
export type Role = "tagger" | "predictor" | "generator";

export interface Transfer {
  /** Bytes so far. */
  loaded: number;
  /** Bytes in all, if the host says. */
  total: number | undefined;
  /** Whether they come from the copy on this device. */
  cached: boolean;
}

export interface Progress extends Transfer {
  /** A file that both tags and predicts is reported once, as the predictor. */
  model: Role;
}

/** Addresses of model files, in place of the defaults. `null` does without that model. */
export interface Models {
  tagger?: string | URL | undefined;
  predictor?: string | URL | null | undefined;
  generator?: string | URL | null | undefined;
}

export interface LoadOptions {
  /** `auto` takes the faster for each model, but never a software adapter; `webgpu` does. */
  backend?: Backend | "auto" | undefined;
  models?: Models | undefined;
  /** The folder that holds `worker.js`, `wasm/` and `models/`, if not the script's own. */
  assets?: string | URL | undefined;
  onProgress?: ((progress: Progress) => void) | undefined;
  /** Like `onProgress`, for each WebAssembly file. */
  onEngineProgress?: ((progress: Transfer) => void) | undefined;
  signal?: AbortSignal | undefined;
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
  /** For a generator that was trained with emotions. */
  emotion?: string;
  /** For timing: each reply gets exactly this many tokens, up to 40, and is not judged. */
  tokens?: number;
}

export interface CallOptions {
  signal?: AbortSignal | undefined;
}

export interface ReplyOptions extends ReplySettings, CallOptions {
  /** Gets a whole reply each time it changes. Until it has `accepted`, another may replace it. */
  onText?: (reply: Reply) => void;
}

const ERROR_CODES = ["input", "download", "model", "device", "disposed"] as const;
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

/** Whatever else was thrown is the fault of the device. */
export function asActwiseError(thrown: unknown): ActwiseError {
  if (thrown instanceof ActwiseError) return thrown;
  const { name, message } = thrown instanceof Error ? thrown : new Error(String(thrown));
  // The wasm engine puts the code in an error's name.
  return new ActwiseError(ERROR_CODES.find((code) => code === name) ?? "device", message);
}
