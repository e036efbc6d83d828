/** A chat's bars: how likely each act is to come next. */

import type { Probabilities } from "../types.js";
import { type Look, percent, showAct } from "./acts.js";
import { h, resize, setText } from "./dom.js";

class Row {
  readonly act = h("span", { class: "name" });
  readonly chance = h("span", { part: "chance" });
  readonly node = h("li", {}, this.act, " ", this.chance, h("span", { part: "bar" }));
}

export class Forecast {
  readonly #title = h("p", { part: "heading", id: "forecast" });
  readonly #list = h("ul", { "aria-labelledby": "forecast" });
  readonly node = h("div", { part: "forecast" }, this.#title, this.#list);
  readonly #rows: Row[] = [];

  /** Shows the `likely` acts in the model's order, so that the bars grow and shrink in place. */
  show(likely: string[], probs: Probabilities, title: string, look: Look): void {
    const acts = look.acts.map(({ name }) => name).filter((name) => likely.includes(name));
    setText(this.#title, title);
    resize(this.#rows, acts.length, this.#list, () => new Row());
    for (const [at, row] of this.#rows.entries()) {
      const act = acts[at] as string;
      showAct(row.node, row.act, act, look);
      setText(row.chance, percent(probs[act]));
      row.node.style.setProperty("--_chance", `${probs[act] ?? 0}`);
    }
  }
}
