/** Tagged dialogues as the command line writes them. */

import type { Probabilities, TaggedTurn } from "actwise";
import Papa from "papaparse";

export interface Tagged {
  id: unknown;
  turns: TaggedTurn[];
}

export function toJsonLines(dialogues: Tagged[]): string {
  return dialogues.map((dialogue) => `${JSON.stringify(dialogue)}\n`).join("");
}

export function toCsv(dialogues: Tagged[]): string {
  const columns = (prefix: string, probs: Probabilities = {}) =>
    Object.fromEntries(Object.entries(probs).map(([act, p]) => [prefix + act, p.toFixed(4)]));
  const rows = dialogues.flatMap(({ id, turns }) =>
    turns.map(({ speaker, text, act, given = "", probs, next, unfamiliar = false }, at) => ({
      id: typeof id === "object" ? JSON.stringify(id) : id,
      turn: at + 1,
      speaker,
      text,
      act,
      given,
      ...columns("p_", probs),
      ...columns("next_", next),
      unfamiliar,
    })),
  );
  // Without the byte-order mark, Excel misreads accents. Without the escape, it runs formulas.
  return `\ufeff${Papa.unparse(rows, { escapeFormulae: /^\s*[=+\-@]/ })}\r\n`;
}
