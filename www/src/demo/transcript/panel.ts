/** Paste or drop a transcript, see it tagged, and save the result. */

import { type Engine, load, type TaggedTurn } from "actwise";
import { countDownload } from "../meter.js";
import { backend, chance, chip, find, make, messageOf } from "../page.js";
import { type Dialogue, readFile, readTranscript, refuseIfLong } from "./read.js";
import { type Tagged, toCsv, toJsonLines } from "./write.js";

/** Turns go to the worker so many at a time, which leaves room for the chat and for Stop. */
const BATCH = 64;
const SHOWN_ROWS = 200;

const count = (number: number, noun: string) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

async function tag(engine: Engine, dialogue: Dialogue, onBatch: (turns: number) => void) {
  const turns: TaggedTurn[] = [];
  do {
    const start = Math.max(0, turns.length - engine.reach);
    const tagged = await engine
      .tag(dialogue.turns.slice(start, turns.length + BATCH))
      .catch((error) => {
        throw new Error(`Dialogue ${JSON.stringify(dialogue.id)}: ${messageOf(error)}`);
      });
    const fresh = tagged.slice(turns.length - start);
    turns.push(...fresh);
    onBatch(fresh.length);
  } while (turns.length < dialogue.turns.length);
  return { id: dialogue.id, turns };
}

function row({ speaker, text, act, probs }: TaggedTurn): HTMLElement {
  const cells = [[speaker], [text], [chip(act), " ", chance(probs, act)]];
  return make("tr", "", ...cells.map((cell) => make("td", "", ...cell)));
}

function save(name: string, type: string, text: string): void {
  const href = URL.createObjectURL(new Blob([text], { type }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

export function setUpTranscript(): void {
  const [panel, note, button] = [find("#transcript"), find("#transcript-note"), find("#tag")];
  const input = find<HTMLTextAreaElement>("#transcript-text");
  const picker = find<HTMLInputElement>("#transcript-file");
  let engine: Engine | undefined;
  let running: AbortController | undefined;
  let result: Tagged[] = [];

  function say(message: string, failed = false): void {
    note.textContent = message;
    note.classList.toggle("error", failed);
  }

  function show(tagged: Tagged[]): void {
    result = tagged;
    const turns = tagged.flatMap(({ turns }) => turns);
    find("#tagged tbody").replaceChildren(...turns.slice(0, SHOWN_ROWS).map(row));
    find("#result").hidden = turns.length === 0;
    find("#no-result").hidden = turns.length > 0;
  }

  async function tagAll(signal: AbortSignal): Promise<void> {
    const { dialogues, form } = readTranscript(input.value);
    const total = dialogues.reduce((sum, { turns }) => sum + turns.length, 0);
    say("Loading the tagger…");
    const model = find<HTMLSelectElement>("#transcript-model").value;
    // The new engine comes first, so that a model they share stays loaded.
    const loaded = await load({
      backend,
      signal,
      models: model ? { tagger: model, predictor: model } : {},
      onProgress: (progress) => countDownload(progress.model, progress),
    });
    engine?.dispose();
    engine = loaded;
    const [tagged, progress] = [[] as Tagged[], find<HTMLProgressElement>("#tagging")];
    Object.assign(progress, { max: total, value: 0, hidden: false });
    say(`Tagging ${count(total, "turn")}…`);
    const onBatch = (turns: number) => {
      signal.throwIfAborted();
      progress.value += turns;
    };
    for (const dialogue of dialogues) tagged.push(await tag(loaded, dialogue, onBatch));
    show(tagged);
    const more = total > SHOWN_ROWS ? ` The first ${SHOWN_ROWS} are shown; saving gives all.` : "";
    const what = `${count(total, "turn")} in ${count(dialogues.length, "dialogue")}`;
    const guessed = tagged.flatMap(({ turns }) => turns).filter((turn) => turn.unfamiliar).length;
    const doubt = ` The model knows few of the words in ${count(guessed, "turn")}, and only guessed.`;
    say(`Tagged ${what}, read as ${form}.${more}${guessed ? doubt : ""}`);
  }

  function setRunning(run: AbortController | undefined): void {
    running?.abort();
    running = run;
    button.textContent = run ? "Stop" : "Tag it";
    find("#tagging").hidden = true;
  }

  /** `prepare` may fill the text field first. If it fails, the field and the result stay. */
  async function start(prepare?: () => Promise<void>): Promise<void> {
    const run = new AbortController();
    setRunning(run);
    try {
      await prepare?.();
      run.signal.throwIfAborted();
      show([]);
      await tagAll(run.signal);
    } catch (error) {
      if (!run.signal.aborted) say(messageOf(error), true);
    }
    if (running === run) setRunning(undefined);
  }

  const open = (files: File[]) =>
    start(async () => {
      if (!files[0] || files.length > 1) throw new Error("Give one file at a time.");
      input.value = await readFile(files[0]);
    });

  button.addEventListener("click", () => {
    if (!running) return void start();
    setRunning(undefined);
    say("Stopped.");
  });
  input.addEventListener("paste", (event) => {
    try {
      refuseIfLong(event.clipboardData?.getData("text") ?? "");
    } catch (error) {
      // Laying out so much text would itself freeze the page.
      event.preventDefault();
      say(messageOf(error), true);
    }
  });
  find("#choose").addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => {
    if (picker.files?.length) void open([...picker.files]);
    picker.value = "";
  });
  // Anywhere on the page, or a near miss would have the browser leave it to show the file.
  for (const type of ["dragover", "dragleave", "drop"] as const) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      panel.classList.toggle("dropping", type === "dragover");
      if (type !== "drop") return;
      panel.scrollIntoView({ block: "nearest" });
      void open([...event.dataTransfer.files]);
    });
  }
  find("#save-csv").addEventListener("click", () => save("tagged.csv", "text/csv", toCsv(result)));
  find("#save-jsonl").addEventListener("click", () =>
    save("tagged.jsonl", "application/jsonl", toJsonLines(result)),
  );
}
