/** The demo page: a conversation, and the engine's answers after each turn. */

import { type Engine, type LoadOptions, load, type Progress, type Turn } from "../actwise";
import { View } from "./view";

/** Earlier turns have their tags already, and no model looks so far back. */
const RETAGGED = 80;

let turns: Turn[] = [];
let answering = new AbortController();
const nextSpeaker = () => (turns.length % 2 === 0 ? "A" : "B");

const view = new View({
  say: (text, act) => update([...turns, { speaker: nextSpeaker(), text, ...(act && { act }) }]),
  restart: () => update([]),
});

const downloaded = new Map<string, number>();
function onProgress({ model, loaded }: Progress): void {
  downloaded.set(model, loaded);
  const bytes = [...downloaded.values()].reduce((sum, part) => sum + part);
  view.showDownload(`${(bytes / 1e6).toFixed(1)} MB of models loaded`);
}

function showBackend({ backend, backendReason }: Engine): void {
  const where = backend === "webgpu" ? "WebGPU" : "the CPU (WebAssembly SIMD)";
  view.showStatus(`Running on ${where}`, backendReason ? `because ${backendReason}` : "");
}

function showError(error: unknown): void {
  view.showError(`Something went wrong: ${error instanceof Error ? error.message : error}`);
}

const backend = new URLSearchParams(location.search).get("backend") ?? "auto";
const loading = load({ backend, onProgress } as LoadOptions).then((engine) => {
  view.showActs(engine.acts);
  showBackend(engine);
  engine.loadGenerator().catch(showError);
  return engine;
});
loading.catch((error: unknown) => {
  view.showStatus("Not running");
  showError(error);
});

function update(changed: Turn[]): void {
  turns = changed;
  answering.abort();
  answering = new AbortController();
  view.showTurns(turns, nextSpeaker());
  const { signal } = answering;
  if (turns.length > 0) answer(turns, signal).catch((error) => signal.aborted || showError(error));
}

async function answer(turns: Turn[], signal: AbortSignal): Promise<void> {
  const engine = await loading;
  const tagged = await engine.tag(turns.slice(-RETAGGED));
  signal.throwIfAborted();
  view.showError("");
  view.showTags(tagged);
  view.showNext(tagged.at(-1)?.next ?? {});
  view.offer(await engine.reply(turns, { signal, onText: (reply) => view.showReply(reply) }));
  showBackend(engine);
}
