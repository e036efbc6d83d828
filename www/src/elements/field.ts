/** Reading and writing a site's own text field. */

type Control = HTMLInputElement | HTMLTextAreaElement;

function isControl(field: Element): field is Control {
  const plain = field instanceof HTMLInputElement && ["text", "search"].includes(field.type);
  return plain || field instanceof HTMLTextAreaElement;
}

/** A password, among others, is not: it is never read. */
export function isTextField(field: HTMLElement): boolean {
  return isControl(field) || field.hasAttribute("contenteditable");
}

export function textOf(field: HTMLElement): string {
  if (isControl(field)) return field.value;
  // An editable element holds a typed space as a no-break one, and may end in a spare line break.
  // biome-ignore lint/performance/useDomNodeTextContent: textContent would run its lines together.
  return field.innerText.replaceAll("\u00a0", " ").replace(/\n+$/, "");
}

/** Adds `text` at the end as typing would, so that undo works and frameworks see it. */
export function append(field: HTMLElement, text: string): void {
  field.focus();
  // Behind a modal dialog, say, the text would go to whatever else has the focus.
  if ((field.getRootNode() as Document | ShadowRoot).activeElement !== field) return;
  if (isControl(field)) field.setSelectionRange(field.value.length, field.value.length);
  else {
    getSelection()?.selectAllChildren(field);
    getSelection()?.collapseToEnd();
  }
  // Deprecated, but nothing else keeps the undo history.
  document.execCommand("insertText", false, text);
}
