// In the page: Actwise, through its public API. Each entrant has the same two exports.

import { load } from "./actwise.js";

const turnsOf = (texts) => texts.map((text, at) => ({ speaker: "AB"[at % 2], text }));

export async function reader() {
  const engine = await load({ backend: "cpu" });
  return (texts) => engine.tag(turnsOf(texts).slice(-engine.reach));
}

export async function writer() {
  const engine = await load({ backend: "cpu" });
  await engine.loadGenerator();
  return (texts, rows, tokens) => {
    const acts = engine.acts.slice(0, rows).map(({ name }) => name);
    return engine.reply(turnsOf(texts), { acts, tokens, decode: "greedy" });
  };
}
