/** Building DOM without parsing markup, so that text from users and models stays text. */

/** An element with these attributes and children. Its `part` is also its class. */
export function h<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  attributes: Record<string, string>,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[K] {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (attributes.part) element.classList.add(...attributes.part.split(" "));
  element.append(...children);
  return element;
}

/** Leaves equal text alone, since a screen reader may announce any change. */
export function setText(element: Element, text: string): void {
  if (element.textContent !== text) element.textContent = text;
}

/** Makes `rows` as long as `count`, and keeps the rows that it has, with their focus. */
export function resize<T extends { node: Element }>(
  rows: T[],
  count: number,
  parent: Element,
  create: (at: number) => T,
): void {
  for (const { node } of rows.splice(count)) node.remove();
  while (rows.length < count) {
    const row = create(rows.length);
    rows.push(row);
    parent.append(row.node);
  }
}

const sheets = new Map<string, CSSStyleSheet>();

/** A constructed sheet needs no `style-src` in the page's Content-Security-Policy. */
export function sheet(css: string): CSSStyleSheet {
  let made = sheets.get(css);
  if (!made) {
    made = new CSSStyleSheet();
    made.replaceSync(css);
    sheets.set(css, made);
  }
  return made;
}
