/** Small things that every part of the demo page uses. Text only ever goes in as text. */

import type { LoadOptions, Probabilities } from "actwise";

export function find<T extends Element = HTMLElement>(
  selector: string,
  root: ParentNode = document,
): T {
  const element = root.querySelector<T>(selector);
  if (!element) throw new Error(`the page has no ${selector}`);
  return element;
}

export function make(tag: string, className: string, ...children: (Node | string)[]): HTMLElement {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

/** In the colour that the page's style sheet gives the act, as the elements do. */
export function chip(act: string): HTMLElement {
  const element = make("span", "act", act);
  element.style.setProperty("--act", `var(--actwise-act-${CSS.escape(act)}, var(--quiet))`);
  return element;
}

export function chance(probs: Probabilities | undefined, act: string): HTMLElement {
  return make("span", "chance", probs?.[act]?.toLocaleString("en", { style: "percent" }) ?? "");
}

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : `${error}`);

/** Copies `text()` on a click, and says in `note` whether that worked. */
export function copies(button: Element, note: Element, text: () => string, done: string): void {
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(text());
      note.textContent = done;
    } catch {
      note.textContent = "This browser does not let the page copy.";
    }
  });
}

/** `?backend=cpu` or `?backend=webgpu`. The package refuses any other. */
export const backend = (new URLSearchParams(location.search).get("backend") ??
  "auto") as NonNullable<LoadOptions["backend"]>;
