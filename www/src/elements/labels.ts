/** Every word that the elements show. `{name}` stands for a value. */

export const LABELS = {
  suggestions: "Suggested replies",
  writing: "Writing…",
  ready: "Suggested replies: {count}",
  doubtful: "May read as another act",
  loading: "Loading the models…",
  progress: "{loaded} MB",
  progressOfTotal: "{loaded} of {total} MB",
  cancel: "Cancel",
  paused: "Suggestions are written on this device, after a download.",
  load: "Load suggestions",
  failed: "No suggestions: {message}",
  retry: "Try again",
  tooLongToComplete: "Text of over {limit} characters gets no suggestions.",
  unfamiliar: "The model knows few of those words, so it is only guessing.",
  conversation: "Conversation",
  empty: "Write the first turn. Suggestions are written on this device.",
  input: "Write {speaker}’s turn",
  send: "Send",
  restart: "Start again",
  forecast: "Likely next",
  forecastAfterDraft: "Likely after your draft",
  tooLongToSend: "That is too long to send: the limit is {limit} characters.",
  /** What to call each act, by its name in the model. */
  acts: {} as Record<string, string>,
};

export type Labels = typeof LABELS;

export function fill(label: string, values: Record<string, string | number>): string {
  return label.replace(/\{(\w+)\}/g, (whole, name) => values[name]?.toLocaleString() ?? whole);
}
