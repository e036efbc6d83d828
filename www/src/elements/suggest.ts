/** `<actwise-suggest>`: reply buttons for a site's own text field. It never sends. */

import { ActwiseError, type Reply } from "../types.js";
import { ActwiseElement } from "./base.js";
import { append, isTextField, textOf } from "./field.js";
import css from "./suggest.css";

export class ActwiseSuggest extends ActwiseElement {
  #listening = new AbortController();
  /** A reply that was just picked is whole, and is not continued. */
  #picked: string | undefined;

  constructor() {
    super();
    this.mount(css, this.replies.node, this.status.node);
  }

  /** @internal */
  override connectedCallback(): void {
    this.#listening = new AbortController();
    // On the root, since a framework may render the field later, or replace it.
    const on = (type: string, listener: (target: EventTarget | null) => void) =>
      this.getRootNode().addEventListener(type, ({ target }) => listener(target), {
        capture: true,
        signal: this.#listening.signal,
      });
    const inField = (target: unknown) => target instanceof Node && this.#field()?.contains(target);
    on("input", (target) => inField(target) && this.typed());
    on("focusin", (target) => inField(target) && this.wake());
    // A site empties the field when it sends, and that fires no input event.
    for (const type of ["keyup", "click", "submit", "reset"]) {
      on(type, () => setTimeout(() => this.isCurrent()));
    }
    super.connectedCallback();
  }

  /** @internal */
  override disconnectedCallback(): void {
    this.#listening.abort();
    super.disconnectedCallback();
  }

  /** @internal */
  protected draft(): string | undefined {
    const field = this.#field();
    if (!field || !isTextField(field)) return undefined;
    const draft = textOf(field).trimStart();
    if (draft !== this.#picked) this.#picked = undefined;
    return this.#picked === undefined && field.matches(":read-write") ? draft : undefined;
  }

  /** @internal */
  protected focusField(): void {
    this.#field()?.focus();
  }

  /** @internal */
  protected use({ text }: Reply, draft: string): void {
    const field = this.#field();
    if (!field) return;
    append(field, text.slice(draft.length));
    this.#picked = text;
    this.refresh();
  }

  /** @internal */
  protected override check(): void {
    const field = this.#field();
    if (field && isTextField(field)) return;
    const id = this.getAttribute("for") ?? "";
    throw new ActwiseError(
      "input",
      `for="${id}" names no textarea, text input or editable element`,
    );
  }

  #field(): HTMLElement | null {
    const root = this.getRootNode() as Partial<Document>;
    return root.getElementById?.(this.getAttribute("for") ?? "") ?? null;
  }
}
