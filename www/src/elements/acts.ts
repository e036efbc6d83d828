/** Which acts an element offers, and how each looks. */

import { type Act, ActwiseError, type Probabilities } from "../types.js";
import { setText } from "./dom.js";
import type { Labels } from "./labels.js";

/** The acts that an `acts` attribute names, in the model's order; all, if it names none. */
export function chosenActs(acts: readonly Act[], attribute: string | null): string[] {
  const names = acts.map(({ name }) => name);
  const find = (word: string) => names.find((name) => name.toLowerCase() === word.toLowerCase());
  // Commas or spaces part the names, but a name may hold a space.
  const words = (attribute ?? "")
    .split(",")
    .flatMap((part) => find(part.trim()) ?? part.match(/\S+/g) ?? []);
  const unknown = words.find((word) => !find(word));
  if (unknown) {
    throw new ActwiseError("input", `unknown act "${unknown}"; the acts are ${names.join(", ")}`);
  }
  return words.length > 0 ? names.filter((name) => words.map(find).includes(name)) : names;
}

export function likeliest(acts: string[], probs: Probabilities, limit: number): string[] {
  return acts.toSorted((a, b) => (probs[b] ?? 0) - (probs[a] ?? 0)).slice(0, limit);
}

export function percent(probability: number | undefined): string {
  return probability?.toLocaleString(undefined, { style: "percent" }) ?? "";
}

/** What a view needs to show acts. */
export interface Look {
  acts: readonly Act[];
  labels: Labels;
}

/** Gives `row` the act's colour, and `chip` its name. */
export function showAct(row: HTMLElement, chip: HTMLElement, act: string, look: Look): void {
  const at = look.acts.findIndex(({ name }) => name === act);
  // Hues a golden angle apart stay distinct for any number of acts.
  const hue = (255 + 137.5 * at) % 360;
  const usual = `light-dark(oklch(0.47 0.15 ${hue}), oklch(0.81 0.12 ${hue}))`;
  row.style.setProperty("--_act", act && `var(--actwise-act-${CSS.escape(act)}, ${usual})`);
  row.dataset.act = act;
  chip.title = look.acts[at]?.description ?? "";
  setText(chip, look.labels.acts[act] ?? act);
}
