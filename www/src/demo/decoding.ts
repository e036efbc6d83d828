/** The decoding controls. */

import type { ActwiseChat, ReplySettings } from "actwise";
import { find } from "./page.js";

type Method = NonNullable<ReplySettings["decode"]>;

/** The controls that each method reads, with their usual values. */
const CONTROLS: Record<Method, Record<string, number>> = {
  rerank: { temperature: 0.25, candidates: 6, guidance: 0 },
  sample: { temperature: 0.7, guidance: 0 },
  greedy: { guidance: 0 },
  beam: { guidance: 0 },
};

export function setUpDecoding(chat: ActwiseChat): void {
  const method = find<HTMLSelectElement>("#decode");
  const again = find<HTMLButtonElement>("#again");
  const sliders = [...document.querySelectorAll<HTMLInputElement>("#decoding [type=range]")];
  let seed = 0;

  const showValues = () => {
    for (const { id, value, disabled } of sliders) {
      find(`#${id}-value`).textContent = disabled ? "–" : value;
    }
  };
  const apply = () => {
    const inUse = sliders.filter(({ disabled }) => !disabled);
    const values = Object.fromEntries(inUse.map(({ id, valueAsNumber }) => [id, valueAsNumber]));
    chat.settings = { decode: method.value as Method, seed, ...values };
  };
  const chooseMethod = () => {
    const usual = CONTROLS[method.value as Method];
    for (const slider of sliders) {
      slider.disabled = !(slider.id in usual);
      if (!slider.disabled) slider.value = `${usual[slider.id]}`;
    }
    // Only the methods that sample have other replies to give.
    again.disabled = !("temperature" in usual);
    showValues();
  };

  method.addEventListener("change", chooseMethod);
  find("#decoding").addEventListener("input", showValues);
  find("#decoding").addEventListener("change", apply);
  again.addEventListener("click", () => {
    seed += 1;
    apply();
  });
  chooseMethod();
}
