/** A chat's turns, each with its act. */

import type { TaggedTurn, Turn } from "../types.js";
import { type Look, percent, showAct } from "./acts.js";
import { h, resize, setText } from "./dom.js";
import { sharedTurns } from "./turns.js";

class Row {
  readonly act = h("span", { part: "act" });
  readonly chance = h("span", { part: "chance" });
  readonly node: HTMLElement;
  tag: { act: string; chance: number | undefined } | undefined;

  constructor({ speaker, text }: Turn, own: boolean) {
    const name = h("bdi", { part: "speaker" }, speaker);
    this.node = h(
      "li",
      { part: own ? "turn own" : "turn" },
      h("span", { class: "about" }, name, " ", this.act, " ", this.chance),
      h("span", { part: "bubble", dir: "auto" }, text),
    );
  }

  show(look: Look): void {
    showAct(this.node, this.act, this.tag?.act ?? "", look);
    setText(this.chance, percent(this.tag?.chance));
  }
}

export class Log {
  readonly #list = h("ol", {});
  readonly #empty = h("p", { part: "empty" });
  readonly node = h("div", { part: "log", role: "log", tabindex: "0" }, this.#empty, this.#list);
  readonly #rows: Row[] = [];
  #turns: readonly Turn[] = [];
  #own: string | null = null;
  #look: Look | undefined;

  constructor() {
    // The list grows with a new turn and with its act, and its room shrinks when replies come.
    const follower = new ResizeObserver(() => this.node.scrollTo(0, this.node.scrollHeight));
    for (const box of [this.#list, this.node]) follower.observe(box);
  }

  /** How many of the latest turns have no act yet. */
  get untagged(): number {
    return this.#rows.length - 1 - this.#rows.findLastIndex((row) => row.tag);
  }

  /** The turns of the speaker `own` stand on the far side; with none, all but the opener's do. */
  show(turns: readonly Turn[], own: string | null, look: Look): void {
    if (turns !== this.#turns || own !== this.#own) {
      const create = (at: number) => {
        const turn = turns[at] as Turn;
        return new Row(turn, own ? turn.speaker === own : turn.speaker !== turns[0]?.speaker);
      };
      const kept = own === this.#own ? sharedTurns(turns, this.#turns) : 0;
      for (const count of [kept, turns.length]) resize(this.#rows, count, this.#list, create);
      [this.#turns, this.#own] = [turns, own];
    }
    const last = this.#look;
    // Another engine's tags are its own.
    if (look.acts !== last?.acts || look.labels !== last.labels) {
      for (const row of this.#rows.filter((row) => row.tag)) {
        if (look.acts !== last?.acts) row.tag = undefined;
        row.show(look);
      }
    }
    this.#look = look;
    this.node.ariaLabel = look.labels.conversation;
    setText(this.#empty, look.labels.empty);
    this.#empty.hidden = turns.length > 0;
  }

  /** `tagged` are the latest turns. */
  tag(tagged: readonly TaggedTurn[]): void {
    for (const [at, { act, given, probs }] of tagged.entries()) {
      const row = this.#rows.at(at - tagged.length);
      if (!row || !this.#look) continue;
      row.tag = given ? { act: given, chance: undefined } : { act, chance: probs[act] };
      row.show(this.#look);
    }
  }
}
