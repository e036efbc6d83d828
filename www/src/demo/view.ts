/** The demo page's DOM. Text from visitors and models only ever goes in as `textContent`. */

import type { Act, Probabilities, Reply, TaggedTurn, Turn } from "../actwise";

function find<T extends HTMLElement>(selector: string, root: ParentNode = document): T {
  const element = root.querySelector<T>(selector);
  if (!element) throw new Error(`the page has no ${selector}`);
  return element;
}

function fromTemplate<T extends HTMLElement>(id: string): T {
  return find<T>("*", document.importNode(find<HTMLTemplateElement>(id).content, true));
}

const percent = (probability: number) => `${Math.round(100 * probability)}%`;

export interface Actions {
  say(text: string, act?: string): void;
  restart(): void;
}

export class View {
  readonly #turns = find("#turns");
  readonly #input = find<HTMLInputElement>("#text");
  readonly #cards = new Map<string, HTMLButtonElement>();
  readonly #actions: Actions;

  constructor(actions: Actions) {
    this.#actions = actions;
    find("#composer").addEventListener("submit", (event) => {
      event.preventDefault();
      const text = this.#input.value.trim();
      this.#input.value = "";
      if (text) actions.say(text);
    });
    for (const opener of document.querySelectorAll("#openers button")) {
      opener.addEventListener("click", () => actions.say(opener.textContent.trim()));
    }
    find("#restart").addEventListener("click", () => {
      actions.restart();
      this.#input.focus();
    });
  }

  showStatus(text: string, detail = ""): void {
    find("#status").textContent = text;
    find("#status-detail").textContent = detail;
  }

  showDownload(text: string): void {
    find("#download").textContent = text;
  }

  showError(message: string): void {
    find("#error").textContent = message;
  }

  showActs(acts: readonly Act[]): void {
    for (const [index, { name, description }] of acts.entries()) {
      const card = fromTemplate<HTMLButtonElement>("#reply");
      // Hues a golden angle apart stay distinct for any number of acts.
      card.style.setProperty("--hue", `${(255 + 137.5 * index) % 360}`);
      card.dataset.act = name;
      find(".act", card).textContent = name;
      find(".about", card).textContent = description;
      card.addEventListener("click", () => {
        this.#actions.say(find(".text", card).textContent, name);
        this.#input.focus({ preventScroll: true });
      });
      this.#cards.set(name, card);
    }
    find("#replies").replaceChildren(...this.#cards.values());
  }

  /** Adds the turns not yet shown, and empties the replies to the turn before. */
  showTurns(turns: readonly Turn[], nextSpeaker: string): void {
    if (turns.length === 0) this.#turns.replaceChildren();
    for (const turn of turns.slice(this.#turns.childElementCount)) {
      const item = fromTemplate("#turn");
      find(".speaker", item).textContent = turn.speaker;
      find(".text", item).textContent = turn.text;
      this.#turns.append(item);
    }
    this.#turns.scrollTop = this.#turns.scrollHeight;
    find("#openers").hidden = turns.length > 0;
    find("#restart").hidden = turns.length === 0;
    this.#input.placeholder = `Write ${nextSpeaker}'s turn`;
    this.showNext({});
    for (const [act, card] of this.#cards) {
      card.disabled = true;
      this.showReply({ act, text: "" });
    }
  }

  /** `tagged` are the latest turns. */
  showTags(tagged: readonly TaggedTurn[]): void {
    for (const [index, item] of [...this.#turns.children].slice(-tagged.length).entries()) {
      const [turn, label] = [tagged[index], find(".act", item)];
      if (!turn || label.textContent) continue;
      const act = turn.given ?? turn.act;
      label.style.setProperty("--hue", this.#cards.get(act)?.style.getPropertyValue("--hue") ?? "");
      label.textContent = act;
      find(".chance", item).textContent = turn.given ? "picked" : percent(turn.probs[act] ?? 0);
    }
  }

  showNext(next: Probabilities): void {
    for (const [act, card] of this.#cards) {
      const probability = next[act];
      find(".chance", card).textContent = probability === undefined ? "" : percent(probability);
      card.style.setProperty("--chance", `${probability ?? 0}`);
    }
  }

  showReply({ act, text, accepted }: Reply): void {
    const card = this.#cards.get(act);
    if (!card) return;
    find(".text", card).textContent = text;
    find(".doubt", card).hidden = accepted !== false;
  }

  offer(replies: readonly Reply[]): void {
    for (const reply of replies) this.showReply(reply);
    for (const card of this.#cards.values()) card.disabled = false;
  }
}
