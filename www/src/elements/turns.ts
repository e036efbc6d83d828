/** Taking in a conversation from the page. */

import { ActwiseError, type Turn } from "../types.js";

/** A copy that the page cannot change unseen. */
export function checkedTurns(turns: unknown): Turn[] {
  if (!Array.isArray(turns)) throw new ActwiseError("input", "turns must be an array");
  return Array.from(turns, (turn: Partial<Record<keyof Turn, unknown>> | null, at) => {
    const { speaker, text, act } = turn ?? {};
    if (typeof speaker !== "string" || typeof text !== "string") {
      throw new ActwiseError("input", `turn ${at + 1} needs a speaker and a text, both strings`);
    }
    if (act && typeof act !== "string") {
      throw new ActwiseError("input", `the act of turn ${at + 1} must be a string`);
    }
    return Object.freeze(act ? { speaker, text, act: `${act}` } : { speaker, text });
  });
}

/** How many turns both begin with. */
export function sharedTurns(a: readonly Turn[], b: readonly Turn[]): number {
  const differs = ({ speaker, text, act }: Turn, at: number) =>
    speaker !== b[at]?.speaker || text !== b[at].text || act !== b[at].act;
  const at = a.findIndex(differs);
  return at < 0 ? a.length : at;
}
