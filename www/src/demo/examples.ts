/** Conversations to start from, and links that carry one. */

import type { ActwiseChat, Turn } from "actwise";
import { copies, find, make, messageOf } from "./page.js";

const EXAMPLES: Record<string, string[]> = {
  "Dinner plans": [
    "Are you free tonight?",
    "I think so. Why?",
    "Would you like to have dinner with me?",
  ],
  "At work": ["Have you finished the report?", "Almost.", "Could you send it to me by five?"],
  "Good news": ["Guess what?", "Tell me!", "I just got a new job!"],
  "Lost in town": ["Excuse me, where is the train station?"],
  "In a shop": ["Can I help you?", "Yes, I'm looking for a warm jacket."],
};
/** A fragment never goes to the host. */
const LINK = "#turns=";

const asTurns = (texts: string[]): Turn[] =>
  texts.map((text, at) => ({ speaker: at % 2 === 0 ? "A" : "B", text }));

export function setUpExamples(chat: ActwiseChat): void {
  const note = find("#share-note");
  for (const [name, texts] of Object.entries(EXAMPLES)) {
    const button = make("button", "", name);
    button.addEventListener("click", () => {
      chat.turns = asTurns(texts);
    });
    find("#examples").append(button);
  }

  const followLink = () => {
    if (!location.hash.startsWith(LINK)) return;
    try {
      chat.turns = JSON.parse(decodeURIComponent(location.hash.slice(LINK.length)));
    } catch (error) {
      note.textContent = `The link’s conversation is damaged: ${messageOf(error)}`;
    }
  };
  chat.turns = asTurns(Object.values(EXAMPLES)[0] ?? []);
  followLink();
  addEventListener("hashchange", followLink);
  const link = () =>
    new URL(LINK + encodeURIComponent(JSON.stringify(chat.turns)), location.href).href;
  copies(find("#share"), note, link, "Copied. The link holds the conversation.");
}
