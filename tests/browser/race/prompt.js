/** The turns that the default generator reads, laid out as it has them. */
export function promptOf(texts) {
  const first = Math.floor(Math.max(texts.length - 6, 0) / 6) * 6;
  return `\n${texts.slice(first).join("\n")}\n`;
}
