/** The line that says what an element is waiting for, or what went wrong. */

import { h, setText } from "./dom.js";
import { fill, type Labels } from "./labels.js";
import type { Loader } from "./loader.js";

const megabytes = (bytes: number) =>
  (bytes / 1e6).toLocaleString(undefined, { minimumFractionDigits: 1, maximumFractionDigits: 1 });

export class Status {
  readonly #message = h("span", { part: "message", role: "status" });
  readonly #bar = h("progress", { part: "progress" });
  // Outside the live region, or a screen reader would recite every figure.
  readonly #amount = h("span", { part: "amount", "aria-hidden": "true" });
  readonly #action = h("button", { part: "action", type: "button" });
  readonly node = h(
    "div",
    { part: "status" },
    this.#message,
    this.#bar,
    this.#amount,
    this.#action,
  );

  /** `onAction` cancels, loads or tries again, whichever the button offers. */
  constructor(onAction: () => void) {
    this.#action.addEventListener("click", onAction);
  }

  /** `note` is shown in place of the loader's state. `news` is for screen readers alone. */
  show(loader: Loader, labels: Labels, note: string, news: string): void {
    const { busy, paused, failure } = loader;
    const [state, action] = failure
      ? [fill(labels.failed, { message: failure.message }), labels.retry]
      : paused
        ? [labels.paused, labels.load]
        : busy
          ? [labels.loading, labels.cancel]
          : ["", ""];
    setText(this.#message, note || state || news);
    this.node.classList.toggle("unseen", !note && !state);
    setText(this.#action, action);
    this.#action.hidden = !action;
    this.#bar.hidden = this.#amount.hidden = !busy;
    if (busy) this.#showProgress(loader, labels);
  }

  #showProgress({ transfers }: Loader, labels: Labels): void {
    let [loaded, total] = [0, 0];
    for (const file of transfers.values()) {
      loaded += file.loaded;
      total += file.total ?? Number.NaN;
    }
    if (total) this.#bar.value = loaded / total;
    else this.#bar.removeAttribute("value");
    this.#bar.ariaLabel = labels.loading;
    const amounts = { loaded: megabytes(loaded), total: megabytes(total) };
    setText(this.#amount, fill(total ? labels.progressOfTotal : labels.progress, amounts));
  }
}
