/** The snippets to copy, beside a working `<actwise-suggest>`. */

import type { ActwiseSuggest } from "actwise";
import { copies, find } from "./page.js";

const script = new URL("actwise.js", location.href).href;
const QUESTION = "Can you come to the meeting tomorrow?";

const SNIPPETS: Record<string, string> = {
  chat: `<script type="module" src="${script}"></script>
<actwise-chat></actwise-chat>`,

  suggest: `<script type="module" src="${script}"></script>
<textarea id="message" aria-label="Your reply"></textarea>
<actwise-suggest for="message"></actwise-suggest>
<script type="module">
  document.querySelector("actwise-suggest").turns = [
    { speaker: "Sam", text: "${QUESTION}" },
  ];
</script>`,

  api: `<script type="module">
  import { load } from "${script}";

  const engine = await load();
  const turns = [{ speaker: "Sam", text: "${QUESTION}" }];
  console.log(await engine.predict(turns));
  console.log(await engine.reply(turns));
</script>`,
};

export function setUpEmbedding(): void {
  const [code, note] = [find("#snippet"), find("#copy-note")];
  const show = () => {
    code.textContent = SNIPPETS[find<HTMLInputElement>("[name=snippet]:checked").value] ?? "";
    note.textContent = "";
  };
  find("#snippets").addEventListener("change", show);
  show();
  copies(find("#copy"), note, () => code.textContent, "Copied.");
  find("#question").textContent = QUESTION;
  find<ActwiseSuggest>("actwise-suggest").turns = [{ speaker: "Sam", text: QUESTION }];
}
