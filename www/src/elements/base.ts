/** What both elements do: load when needed, and keep the suggestions true to turns and draft. */

import type { Engine } from "../engine.js";
import {
  ActwiseError,
  asActwiseError,
  type LoadOptions,
  type Probabilities,
  type Reply,
  type ReplySettings,
  type Turn,
} from "../types.js";
import { chosenActs, type Look, likeliest } from "./acts.js";
import css from "./base.css";
import { sheet } from "./dom.js";
import type { ActwiseEvents } from "./events.js";
import { fill, LABELS, type Labels } from "./labels.js";
import { Loader } from "./loader.js";
import { type Offer, Replies } from "./replies.js";
import { Status } from "./status.js";
import { checkedTurns, sharedTurns } from "./turns.js";

/** The generator reads a draft a token at a time, so a longer one would take seconds. */
const MAX_DRAFT = 280;
/** How long typing must pause before the predictor reads it, and then before the generator does. */
const [PREDICT_PAUSE_MS, REPLY_PAUSE_MS] = [40, 160];
const SOURCES = ["tagger", "predictor", "generator", "assets", "backend"];

export type Settings = Omit<ReplySettings, "acts" | "startsWith">;

// On a server, the classes need only exist.
const Base = "HTMLElement" in globalThis ? HTMLElement : (Object as unknown as typeof HTMLElement);

export abstract class ActwiseElement extends Base {
  static observedAttributes = [...SOURCES, "acts", "limit", "loading", "speaker", "for"];

  readonly #loader = new Loader({
    options: () => this.#loadOptions(),
    onProgress: (file, progress) => {
      this.#showStatus();
      this.emit("actwise-progress", { file, ...progress });
    },
    onReady: (engine) => this.emit("actwise-ready", { engine }),
    onError: (error) => this.emit("actwise-error", error),
    onChange: () => this.refresh(),
  });
  /** @internal */
  protected readonly replies = new Replies(
    (reply) => this.#pick(reply),
    () => this.focusField(),
  );
  /** @internal */
  protected readonly status = new Status(() => {
    if (this.#loader.busy) this.#loader.pause();
    else this.#loader.resume();
    this.#asked = true;
    this.refresh();
  });
  readonly #viewport = new IntersectionObserver((entries) => {
    if (entries.some((entry) => entry.isIntersecting)) this.wake();
  });

  #turns: readonly Turn[] = Object.freeze([]);
  #labels = LABELS;
  #settings: Settings = {};
  #offers: Offer[] = [];
  /** The draft that `#offers` fit. */
  #draft: string | undefined;
  /** A mistake in what the page gave. The loader holds the other failures. */
  #error: ActwiseError | undefined;
  /** Whether the latest text that the predictor read was outside its vocabulary. */
  #unfamiliar = false;
  #run = new AbortController();
  /** Whether it has been on screen or in use. */
  #awake = false;
  /** Whether the user has pressed the status line's button. */
  #asked = false;

  /** The conversation so far. To change it, assign a new array. */
  get turns(): readonly Turn[] {
    return this.#turns;
  }

  set turns(given: readonly Turn[] | null | undefined) {
    const turns = checkedTurns(given ?? []);
    // A framework may assign an equal array at every keystroke.
    if (turns.length === this.#turns.length && sharedTurns(turns, this.#turns) === turns.length) {
      return;
    }
    this.#turns = Object.freeze(turns);
    this.#startOver();
  }

  /** The words that the element shows. Those left out stay in English. */
  get labels(): Labels {
    return this.#labels;
  }

  set labels(labels: Partial<Labels> | null | undefined) {
    this.#labels = { ...LABELS, ...labels };
    this.#show();
  }

  /** How replies are decoded. */
  get settings(): Settings {
    return { ...this.#settings };
  }

  set settings(settings: Settings | null | undefined) {
    if (JSON.stringify(settings ?? {}) === JSON.stringify(this.#settings)) return;
    this.#settings = { ...settings };
    this.#startOver();
  }

  /** The element's engine, while it has one. The element disposes of it. */
  get engine(): Engine | undefined {
    return this.#loader.engine;
  }

  /** Reads the draft again. Call it after a script has changed the text field. */
  refresh(): void {
    this.#refresh(false);
  }

  /** @internal */
  connectedCallback(): void {
    // Properties that were set before the element was defined hide its own.
    for (const name of ["labels", "settings", "turns"] as const) {
      if (!Object.hasOwn(this, name)) continue;
      const value = this[name];
      Reflect.deleteProperty(this, name);
      Reflect.set(this, name, value);
    }
    this.#viewport.observe(this);
    this.refresh();
  }

  /** @internal */
  disconnectedCallback(): void {
    this.#run.abort();
    this.#viewport.disconnect();
    // An element that is only being moved is back by then.
    queueMicrotask(() => this.isConnected || this.#loader.close());
  }

  /** @internal */
  attributeChangedCallback(name: string, before: string | null, now: string | null): void {
    if (before === now) return;
    if (SOURCES.includes(name)) this.#loader.replace();
    if (name === "loading" && before === "manual") this.#loader.paused = false;
    this.#startOver();
  }

  /** @internal What the user has begun to write; undefined where replies have nowhere to go. */
  protected abstract draft(): string | undefined;

  /** @internal */
  protected abstract focusField(): void;

  /** @internal Takes a reply that continues `draft`. */
  protected abstract use(reply: Reply, draft: string): void;

  /** @internal Whether there is anything for the predictor to read, or soon will be. */
  protected hasWork(): boolean {
    return this.#wantsReplies();
  }

  /** @internal Throws if the element is set up wrongly, before it loads anything. */
  protected check(): void {}

  /** @internal Has the engine read the turns. Returns the next act's probabilities. */
  protected async read(engine: Engine, signal: AbortSignal): Promise<Probabilities> {
    return this.predict(engine, this.#turns, signal);
  }

  /** @internal Shows whatever else the element has. */
  protected render(_look: Look): void {}

  /** @internal What to tell the user about the draft. */
  protected note(draft: string): string {
    const refused = draft.length > MAX_DRAFT && this.#mayReply();
    if (refused) return fill(this.#labels.tooLongToComplete, { limit: MAX_DRAFT });
    return this.#unfamiliar && this.hasWork() ? this.#labels.unfamiliar : "";
  }

  /** @internal */
  protected mount(ownCss: string, ...children: Node[]): void {
    const root = this.attachShadow({ mode: "open" });
    root.adoptedStyleSheets = [sheet(css), sheet(ownCss)];
    root.append(...children);
  }

  /** @internal It is on screen or in use. Replies being written carry on if they still fit. */
  protected wake(): void {
    const settled = this.#awake && !this.#error;
    this.#awake = true;
    this.#viewport.disconnect();
    if (settled) this.isCurrent();
    else this.refresh();
  }

  /** @internal A script can change a field without an event. If one has, this refreshes. */
  protected isCurrent(): boolean {
    const current = this.draft() === this.#draft;
    if (!current) this.refresh();
    return current;
  }

  /** @internal */
  protected typed(): void {
    this.#awake = true;
    this.#refresh(true);
  }

  /** @internal */
  protected emit<K extends keyof ActwiseEvents>(type: K, detail: ActwiseEvents[K]["detail"]) {
    const cancelable = type === "actwise-pick";
    return this.dispatchEvent(
      new CustomEvent(type, { detail, cancelable, bubbles: true, composed: true }),
    );
  }

  /** @internal */
  protected async predict(engine: Engine, turns: readonly Turn[], signal: AbortSignal) {
    if (turns.length === 0 || this.getAttribute("predictor") === "none") return {};
    const prediction = await engine.predict(turns, { signal });
    signal.throwIfAborted();
    this.#unfamiliar = prediction.unfamiliar ?? false;
    this.#showStatus();
    this.emit("actwise-predict", { ...prediction, turns });
    signal.throwIfAborted();
    return prediction.probs;
  }

  /** @internal The acts to show, likeliest first. */
  protected ranked(engine: Engine, probs: Probabilities): string[] {
    const limit = Number(this.getAttribute("limit") || 4);
    if (!Number.isInteger(limit) || limit < 1) {
      throw new ActwiseError("input", "limit must be a whole number, 1 or more");
    }
    return likeliest(chosenActs(engine.acts, this.getAttribute("acts")), probs, limit);
  }

  #loadOptions(): LoadOptions {
    const [tagger, predictor, generator, assets, backend] = SOURCES.map(
      (name) => this.getAttribute(name) || undefined,
    );
    const optional = (address?: string) => (address === "none" ? null : address);
    const models = { tagger, predictor: optional(predictor), generator: optional(generator) };
    return { models, assets, backend: backend as LoadOptions["backend"] };
  }

  /** Whether it is the user's turn, in a conversation that has begun. */
  #wantsReplies(): boolean {
    const last = this.#turns.at(-1);
    return last !== undefined && last.speaker !== this.getAttribute("speaker");
  }

  #mayReply(): boolean {
    return this.#wantsReplies() && this.getAttribute("generator") !== "none";
  }

  #startOver(): void {
    this.#unfamiliar = false;
    this.#offers = this.#offers.map(() => ({ act: "", text: "" }));
    this.refresh();
  }

  /** Takes down, at once, every suggestion that no longer fits. Then has the rest written. */
  #refresh(typing: boolean): void {
    this.#run.abort();
    if (!this.isConnected) return;
    this.#run = new AbortController();
    const { signal } = this.#run;
    this.#error = undefined;
    this.#prune();
    this.#update(typing, signal).catch((thrown: unknown) => {
      if (signal.aborted) return;
      const error = asActwiseError(thrown);
      this.#offers = [];
      if (error.code === "input") this.#error = error;
      else this.#loader.fail(error, true);
      this.#show();
      if (error.code === "input") this.emit("actwise-error", error);
    });
  }

  /** Returns whether there are replies to offer, or will be. */
  #prune(): boolean {
    const written = this.draft();
    const draft = written ?? "";
    const { paused, failure, canReply } = this.#loader;
    const possible =
      written !== undefined &&
      draft.length <= MAX_DRAFT &&
      this.#mayReply() &&
      (canReply || !(paused || failure));
    // A suggestion stays for as long as the user types along it.
    const fits = ({ from, text }: Offer) =>
      from !== undefined && draft.startsWith(from) && text.startsWith(draft);
    this.#offers = possible
      ? this.#offers.map((offer) => (fits(offer) ? offer : { act: offer.act, text: "" }))
      : [];
    this.#draft = written;
    this.#show();
    return possible;
  }

  async #update(typing: boolean, signal: AbortSignal): Promise<void> {
    // Even with no pause, the page gets to finish what it is changing.
    await pause(typing ? PREDICT_PAUSE_MS : 0, signal);
    this.#load();
    const possible = this.#prune();
    const { engine, canReply } = this.#loader;
    if (!engine || !this.hasWork()) return;
    const probs = await this.read(engine, signal);
    if (!possible) return;
    const kept = this.#offers.filter(({ from }) => from !== undefined);
    this.#offers = this.ranked(engine, probs).map(
      (act) => kept.find((offer) => offer.act === act) ?? { act, text: "" },
    );
    this.#show();
    if (typing) await pause(REPLY_PAUSE_MS, signal);
    if (canReply) await this.#write(engine, signal);
  }

  #load(): void {
    const loading = this.getAttribute("loading");
    const { connection } = navigator as { connection?: { saveData?: boolean } };
    if (loading !== "eager" && !(this.#awake && this.hasWork())) return;
    if (this.hasWork()) this.check();
    const manual = loading === "manual" || (!loading && connection?.saveData);
    if (manual && !this.#asked && !this.engine && !this.#loader.busy) this.#loader.pause();
    const eager = loading === "eager" && this.getAttribute("generator") !== "none";
    this.#loader.need(eager || this.#mayReply());
  }

  async #write(engine: Engine, signal: AbortSignal): Promise<void> {
    const acts = this.#offers.filter(({ from }) => from === undefined).map(({ act }) => act);
    if (acts.length === 0) return;
    const [draft = "", began] = [this.#draft, performance.now()];
    const place = (written: Offer[]) => {
      if (!this.isCurrent()) return;
      this.#offers = this.#offers.map((old) => written.find(({ act }) => act === old.act) ?? old);
      this.#show();
    };
    const written = await engine.reply(this.#turns, {
      ...this.#settings,
      acts,
      startsWith: draft,
      signal,
      onText: (reply) => place([reply.accepted === undefined ? reply : { ...reply, from: draft }]),
    });
    signal.throwIfAborted();
    place(written.map((reply) => ({ ...reply, from: draft })));
    signal.throwIfAborted();
    const replies = this.#shown().map(({ from: _, ...reply }) => reply);
    this.emit("actwise-suggestions", { replies, draft, milliseconds: performance.now() - began });
  }

  #pick(reply: Reply): void {
    if (this.isCurrent() && this.emit("actwise-pick", reply)) this.use(reply, this.#draft ?? "");
  }

  /** Leaves out a finished reply that adds nothing to the draft, or repeats a likelier one. */
  #shown(): Offer[] {
    const seen = new Set([this.#draft?.trim()]);
    return this.#offers.filter(
      ({ from, text }) => from === undefined || (!seen.has(text.trim()) && seen.add(text.trim())),
    );
  }

  #show(): void {
    const look = { acts: this.engine?.acts ?? [], labels: this.#labels };
    this.replies.show(this.#shown(), look);
    this.#showStatus();
    this.render(look);
  }

  #showStatus(): void {
    const [labels, shown] = [this.#labels, this.#shown()];
    const note = this.#error
      ? fill(labels.failed, { message: this.#error.message })
      : this.note(this.#draft ?? "");
    const ready = shown.length > 0 && shown.every(({ from }) => from !== undefined);
    const news = ready ? fill(labels.ready, { count: shown.length }) : "";
    this.status.show(this.#loader, labels, note, news);
  }
}

async function pause(milliseconds: number, signal: AbortSignal): Promise<void> {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  signal.throwIfAborted();
}
