/** The demo page. It knows Actwise only as the public package. */

import type { ActwiseChat } from "actwise";
import "actwise";
import { setUpAttention } from "./attention.js";
import { setUpComparison } from "./compare.js";
import { setUpDecoding } from "./decoding.js";
import { setUpEmbedding } from "./embed.js";
import { setUpExamples } from "./examples.js";
import { setUpMeter } from "./meter.js";
import { backend, find } from "./page.js";
import { setUpTranscript } from "./transcript/panel.js";

for (const element of document.querySelectorAll("actwise-chat, actwise-suggest")) {
  element.setAttribute("backend", backend);
}
const chat = find<ActwiseChat>("actwise-chat");
setUpExamples(chat);
setUpDecoding(chat);
setUpAttention(chat);
setUpMeter(chat);
setUpComparison(chat);
setUpTranscript();
setUpEmbedding();

// Where service workers are absent or forbidden, the page only needs the network to open.
navigator.serviceWorker?.register("offline.js").catch(() => {});
