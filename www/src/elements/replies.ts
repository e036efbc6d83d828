/** The row of reply buttons. */

import type { Reply } from "../types.js";
import { type Look, showAct } from "./acts.js";
import { h, resize, setText } from "./dom.js";

/** A reply, or the place that is held for one. */
export interface Offer extends Reply {
  /** The draft that it was written from. Absent until it is finished and can be picked. */
  from?: string;
}

const STEPS: Record<string, number> = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

class Button {
  readonly act = h("span", { part: "act" });
  readonly text = h("span", { part: "text", dir: "auto" });
  readonly note = h("span", { part: "note" });
  readonly node = h(
    "button",
    { part: "reply", type: "button" },
    this.act,
    " ",
    this.text,
    " ",
    this.note,
  );
}

export class Replies {
  readonly node = h("div", { part: "replies", role: "group" });
  readonly #buttons: Button[] = [];
  readonly #onPick: (reply: Reply) => void;
  readonly #leave: () => void;
  #offers: readonly Offer[] = [];

  /** `leave` moves the focus to where the user writes. */
  constructor(onPick: (reply: Reply) => void, leave: () => void) {
    [this.#onPick, this.#leave] = [onPick, leave];
    // The text field keeps its focus, and a phone its keyboard.
    this.node.addEventListener("mousedown", (event) => event.preventDefault());
    this.node.addEventListener("keydown", (event) => this.#onKey(event));
  }

  show(offers: readonly Offer[], look: Look): void {
    this.#offers = offers;
    if (this.#focused() >= offers.length) this.#leave();
    resize(this.#buttons, offers.length, this.node, (at) => this.#create(at));
    this.node.hidden = offers.length === 0;
    this.node.ariaLabel = look.labels.suggestions;
    for (const [at, button] of this.#buttons.entries()) {
      const { act, text, accepted, from } = offers[at] as Offer;
      const waiting = from === undefined;
      showAct(button.node, button.act, act, look);
      setText(button.text, text);
      const doubt = accepted === false ? look.labels.doubtful : "";
      setText(button.note, waiting ? look.labels.writing : doubt);
      button.note.classList.toggle("unseen", waiting);
      // Unlike `disabled`, this lets a button keep the focus from one turn to the next.
      button.node.ariaDisabled = `${waiting}`;
      button.node.part.toggle("waiting", waiting);
      button.node.part.toggle("doubtful", doubt !== "");
    }
  }

  #create(at: number): Button {
    const button = new Button();
    button.node.addEventListener("click", () => {
      const { from, ...reply } = this.#offers[at] as Offer;
      if (from !== undefined) this.#onPick(reply);
    });
    return button;
  }

  #focused(): number {
    const { activeElement } = this.node.getRootNode() as ShadowRoot;
    return this.#buttons.findIndex(({ node }) => node === activeElement);
  }

  #onKey(event: KeyboardEvent): void {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const mirrored = /Left|Right/.test(event.key) && this.node.matches(":dir(rtl)");
    const step = (STEPS[event.key] ?? 0) * (mirrored ? -1 : 1);
    if (step) this.#buttons.at((this.#focused() + step) % this.#buttons.length)?.node.focus();
    else if (event.key === "Escape") this.#leave();
    else return;
    event.preventDefault();
  }
}
