/** The default models and the papers', answering the chat's last turn side by side. */

import { type ActwiseChat, type Engine, load, type Reply, type Turn } from "actwise";
import { countDownload } from "./meter.js";
import { backend, chance, chip, find, make, messageOf } from "./page.js";

const PAPERS = {
  tagger: "models/judge.safetensors",
  predictor: "models/cmb.safetensors",
  generator: "models/ncm.safetensors",
};

async function answers(engine: Engine, turns: readonly Turn[], replies: Reply[]) {
  const last = (await engine.tag(turns.slice(-engine.reach))).at(-1);
  if (!last) return [];
  const reading = make("p", "reading", "Tags it as ", chip(last.act), " ");
  reading.append(chance(last.probs, last.act));
  const rows = engine.acts.map(({ name }) => {
    const text = replies.find(({ act }) => act === name)?.text ?? "No reply of its own.";
    return make(
      "li",
      "",
      chip(name),
      " ",
      chance(last.next, name),
      " ",
      make("span", "text", text),
    );
  });
  return [reading, make("ul", "", ...rows)];
}

export function setUpComparison(chat: ActwiseChat): void {
  const [button, note] = [find("#load-papers"), find("#papers-note")];
  let papers: Engine | undefined;
  let asked: { turns: readonly Turn[]; replies: Reply[] } | undefined;
  let running = new AbortController();

  async function compare(): Promise<void> {
    running.abort();
    running = new AbortController();
    const { signal } = running;
    if (!asked || !chat.engine) return;
    const { turns, replies } = asked;
    try {
      const ours = await answers(chat.engine, turns, replies);
      const theirs =
        papers && (await answers(papers, turns, await papers.reply(turns, { signal })));
      signal.throwIfAborted();
      find("#compared").textContent = `“${turns.at(-1)?.text}”`;
      find("#default-answers").replaceChildren(...ours);
      find("#papers-answers").replaceChildren(...(theirs ?? []));
    } catch (error) {
      if (!signal.aborted) note.textContent = messageOf(error);
    }
  }

  chat.addEventListener("actwise-suggestions", ({ detail: { replies, draft } }) => {
    if (draft) return;
    asked = { turns: chat.turns, replies };
    void compare();
  });
  button.addEventListener("click", async () => {
    if (button.ariaDisabled === "true") return;
    button.ariaDisabled = "true";
    note.textContent = "Loading…";
    try {
      papers = await load({
        backend,
        models: PAPERS,
        onProgress: (progress) => countDownload(PAPERS[progress.model], progress),
      });
      await papers.loadGenerator();
      button.hidden = true;
      note.textContent = "";
      find("#papers-answers").focus({ preventScroll: true });
      await compare();
    } catch (error) {
      papers?.dispose();
      papers = undefined;
      note.textContent = messageOf(error);
    }
    button.ariaDisabled = "false";
  });
}
