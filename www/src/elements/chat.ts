/** `<actwise-chat>`: a whole conversation, with its acts, the likely next one, and replies. */

import { type Engine, MAX_TEXT } from "../engine.js";
import type { Probabilities, Reply } from "../types.js";
import type { Look } from "./acts.js";
import { ActwiseElement } from "./base.js";
import css from "./chat.css";
import { h, setText } from "./dom.js";
import { Forecast } from "./forecast.js";
import { fill } from "./labels.js";
import { Log } from "./log.js";

/** Of a long conversation that is assigned at once, only so many of the latest turns are tagged. */
const MAX_TAGGED = 200;

export class ActwiseChat extends ActwiseElement {
  readonly #log = new Log();
  readonly #forecast = new Forecast();
  readonly #input = h("textarea", { part: "input", rows: "1", dir: "auto", enterkeyhint: "send" });
  readonly #send = h("button", { part: "send", type: "button" });
  readonly #restart = h("button", { part: "restart", type: "button" });
  #used = false;
  #likely = { acts: [] as string[], probs: {} as Probabilities, afterDraft: false };

  constructor() {
    super();
    const composer = h("div", { part: "composer" }, this.#input, this.#send);
    const side = h("div", { class: "side" }, this.#forecast.node, this.#restart);
    const foot = h("div", { class: "foot" }, this.status.node, this.replies.node, composer);
    this.mount(css, h("div", { part: "chat" }, this.#log.node, side, foot));

    this.#input.addEventListener("input", () => this.typed());
    this.#input.addEventListener("focus", () => {
      this.wake();
      if (this.hasWork()) return;
      this.#used = true;
      this.refresh();
    });
    this.#input.addEventListener("keydown", (event) => {
      // Safari ends a composition before its Enter, which then has only this key code to show it.
      const composing = event.isComposing || event.keyCode === 229;
      if (event.key !== "Enter" || event.shiftKey || composing) return;
      event.preventDefault();
      this.#sendDraft();
    });
    this.#send.addEventListener("click", () => this.#sendDraft());
    this.#restart.addEventListener("click", () => {
      this.focusField();
      this.turns = [];
      this.emit("actwise-restart", null);
    });
  }

  /** Puts the focus in the text field. */
  override focus(options?: FocusOptions): void {
    this.#input.focus(options);
  }

  /** @internal */
  protected draft(): string {
    return this.#input.value.trimStart();
  }

  /** @internal */
  protected focusField(): void {
    this.focus();
  }

  /** @internal */
  protected use({ text, act, accepted }: Reply): void {
    // A doubtful reply is left to the tagger.
    this.#say(text, accepted === false ? undefined : act);
  }

  /** @internal */
  protected override hasWork(): boolean {
    return this.#used || this.turns.length > 0 || this.draft() !== "";
  }

  /** @internal */
  protected override note(draft: string): string {
    if (draft.length <= MAX_TEXT) return super.note(draft);
    return fill(this.labels.tooLongToSend, { limit: MAX_TEXT });
  }

  /** @internal */
  protected override async read(engine: Engine, signal: AbortSignal): Promise<Probabilities> {
    const { turns } = this;
    const untagged = Math.min(this.#log.untagged, MAX_TAGGED);
    if (untagged > 0) {
      const tagged = await engine.tag(turns.slice(-untagged - engine.reach), { signal });
      signal.throwIfAborted();
      this.#log.tag(tagged.slice(-untagged));
    }
    const text = this.draft().trim();
    const afterDraft = text !== "" && text.length <= MAX_TEXT;
    const drafted = afterDraft ? [...turns, { speaker: this.#speaker(), text }] : turns;
    const probs = await this.predict(engine, drafted, signal);
    this.#likely = { acts: this.ranked(engine, probs), probs, afterDraft };
    this.render({ acts: engine.acts, labels: this.labels });
    if (!afterDraft || turns.length === 0 || this.getAttribute("predictor") === "none") {
      return afterDraft ? {} : probs;
    }
    // The replies stand in the draft's place, so they follow the turn before it.
    const before = await engine.predict(turns, { signal });
    signal.throwIfAborted();
    return before.probs;
  }

  /** @internal */
  protected override render(look: Look): void {
    const { labels } = look;
    const { acts, afterDraft } = this.#likely;
    const probs = this.hasWork() ? this.#likely.probs : {};
    this.#log.show(this.turns, this.getAttribute("speaker"), look);
    this.#forecast.node.hidden = this.getAttribute("predictor") === "none" || !this.engine;
    this.#forecast.show(
      acts,
      probs,
      afterDraft ? labels.forecastAfterDraft : labels.forecast,
      look,
    );
    const prompt = fill(labels.input, { speaker: this.#speaker() });
    if (this.#input.placeholder !== prompt)
      this.#input.placeholder = this.#input.ariaLabel = prompt;
    this.#input.ariaInvalid = `${this.draft().length > MAX_TEXT}`;
    setText(this.#send, labels.send);
    setText(this.#restart, labels.restart);
    this.#restart.hidden = this.turns.length === 0;
  }

  /** Unless the page names the user, two speakers take turns. */
  #speaker(): string {
    const last = this.turns.at(-1)?.speaker;
    const other = this.turns.findLast(({ speaker }) => speaker !== last)?.speaker;
    return this.getAttribute("speaker") || (other ?? (last === "A" ? "B" : "A"));
  }

  #sendDraft(): void {
    const draft = this.draft();
    if (draft && draft.length <= MAX_TEXT) this.#say(draft.trim(), undefined);
  }

  #say(text: string, act: string | undefined): void {
    const turn = { speaker: this.#speaker(), text, ...(act && { act }) };
    this.#input.value = "";
    this.turns = [...this.turns, turn];
    this.emit("actwise-turn", turn);
  }
}
