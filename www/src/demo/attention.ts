/** The words that the predictor attended to. */

import type { ActwiseChat, Attended } from "actwise";
import { find, make, messageOf } from "./page.js";

const SHOWN_TURNS = 2;

function marked(words: Attended[]): HTMLElement {
  const most = Math.max(...words.map(({ weight }) => weight));
  const marks = words.flatMap(({ text, weight }) => {
    // The strongest word stands out by more than colour.
    const mark = make(weight === most ? "strong" : "span", "word", text);
    mark.style.setProperty("--weight", `${weight / most}`);
    mark.title = `${Math.round(100 * weight)}% of this turn’s attention`;
    return [mark, " "];
  });
  return make("p", "", ...marks);
}

export function setUpAttention(chat: ActwiseChat): void {
  const place = find("#attention");
  let running = new AbortController();
  chat.addEventListener("actwise-predict", async ({ detail: { turns } }) => {
    running.abort();
    running = new AbortController();
    const { signal } = running;
    const shown = await chat.engine?.attention(turns.slice(-SHOWN_TURNS), { signal }).then(
      (attended) => attended.map(marked),
      (error: unknown) => [messageOf(error)],
    );
    if (signal.aborted) return;
    place.replaceChildren(...(shown ?? []));
    place.scrollTop = place.scrollHeight;
  });
  chat.addEventListener("actwise-restart", () => {
    running.abort();
    place.replaceChildren();
  });
}
