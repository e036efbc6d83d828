/** Reading a transcript: `Speaker: text` lines, a table with a header, or JSON Lines. */

import type { Turn } from "actwise";
import Papa from "papaparse";

export interface Dialogue {
  id: unknown;
  turns: Turn[];
}

export interface Transcript {
  dialogues: Dialogue[];
  /** How it was read, for the user to check. */
  form: string;
}

const MAX_CHARACTERS = 500_000;
const TOO_LONG =
  `That is over the limit of ${MAX_CHARACTERS.toLocaleString("en")} characters. ` +
  "The actwise program tags files of any size.";

const COLUMNS = {
  id: ["id", "dialogue", "conversation"],
  speaker: ["speaker", "role", "author"],
  text: ["text", "utterance", "message", "content"],
  act: ["given", "act"],
};
/** A date, a time or both, as chat programs put before the speaker. */
const TIMESTAMP =
  /^[[(]?(?:\d{1,4}[./-]\d\d?[./-]\d{1,4}[,T]?\s*)?\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[AP]M\b)?[\])]?\s*(?:-\s)?/i;
/** Not the colon of a time or an address. */
const SPEAKER = /^([^:：?!]{1,40})(?::(?=\s|$)|(?<!\d):(?!\/)|：)\s*(.*)$/s;

export function refuseIfLong(text: string): void {
  if (text.length > MAX_CHARACTERS) throw new Error(TOO_LONG);
}

export async function readFile(file: File): Promise<string> {
  // No character takes more than three bytes for each of its UTF-16 units.
  if (file.size > 3 * MAX_CHARACTERS) throw new Error(TOO_LONG);
  const reader = new FileReader();
  await new Promise((resolve) => {
    reader.onloadend = resolve;
    reader.readAsText(file);
  });
  const text = reader.result;
  if (typeof text !== "string") throw new Error(`${file.name} cannot be read.`);
  if (text.includes("\ufffd") || text.includes("\0")) {
    throw new Error(`${file.name} is not UTF-8 text. Save it as UTF-8 text, or as “CSV UTF-8”.`);
  }
  refuseIfLong(text);
  return text;
}

export function readTranscript(given: string): Transcript {
  refuseIfLong(given);
  const text = given.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");
  const transcript = /^\s*(\{|\[\s*\{)/.test(text)
    ? readJsonLines(text)
    : (readTable(text) ?? readLines(text));
  if (transcript.dialogues.every(({ turns }) => turns.length === 0)) {
    throw new Error("There are no turns to tag.");
  }
  return transcript;
}

function numberedLines(text: string): [number, string][] {
  const lines = text.split("\n").map((line, at): [number, string] => [at + 1, line.trim()]);
  return lines.filter(([, line]) => line);
}

function readJsonLines(text: string): Transcript {
  const dialogues = numberedLines(text).map(([number, line], at) => {
    try {
      const { id, turns } = JSON.parse(line);
      if (Array.isArray(turns)) return { id: id ?? at + 1, turns };
    } catch {
      // The message below fits this as well.
    }
    const example = '{"turns":[{"speaker":"A","text":"Hi."}]}';
    throw new Error(
      `Line ${number} is not a dialogue. In JSON Lines, each line is one: ${example}`,
    );
  });
  return { dialogues, form: "JSON Lines" };
}

/** Undefined unless one of the first rows is a header. */
function readTable(text: string): Transcript | undefined {
  for (const delimiter of [",", ";", "\t"]) {
    const { data: rows, errors } = Papa.parse<string[]>(text, { delimiter, newline: "\n" });
    const first = rows.slice(0, 20).findIndex((row) => {
      const { speaker, text } = columnsOf(row);
      // With one of the two it is a faulty header, unless it is speech such as "A: Call, text".
      const faulty = Math.max(speaker, text) >= 0 && row.length > 1 && !row.join().includes(":");
      return Math.min(speaker, text) >= 0 || faulty;
    });
    const header = rows[first];
    if (!header) continue;
    const [error] = errors;
    if (error)
      throw new Error(`Row ${(error.row ?? 0) + 1} has a stray or unclosed quotation mark.`);
    return { dialogues: readRows(header, rows, first + 1), form: "a table" };
  }
  return undefined;
}

function columnsOf(header: string[]): Record<keyof typeof COLUMNS, number> {
  const cells = header.map((cell) =>
    cell
      .trim()
      .toLowerCase()
      .replace(/[ _]id$/, ""),
  );
  const column = (names: string[]) =>
    cells.indexOf(names.find((name) => cells.includes(name)) ?? "\n");
  const { id, speaker, text, act } = COLUMNS;
  return { id: column(id), speaker: column(speaker), text: column(text), act: column(act) };
}

function readRows(header: string[], rows: string[][], first: number): Dialogue[] {
  const columns = columnsOf(header);
  for (const name of ["speaker", "text"] as const) {
    if (columns[name] < 0) throw new Error(`The header in row ${first} has no “${name}” column.`);
  }
  const width = (row: string[]) => row.findLastIndex((cell) => cell.trim()) + 1;
  const dialogues = new Map<string, Dialogue>();
  let id = "1";
  for (const [at, row] of rows.entries()) {
    if (at < first || width(row) === 0) continue;
    if (width(row) > width(header) || row.length <= columns.text) {
      throw new Error(
        `Row ${at + 1} has other cells than the header. Text that holds the separator needs quotation marks.`,
      );
    }
    const cell = (name: keyof typeof COLUMNS) => row[columns[name]]?.trim() ?? "";
    // A spreadsheet may give the id on a dialogue's first row only.
    id = cell("id") || id;
    const dialogue = dialogues.get(id) ?? { id, turns: [] };
    dialogues.set(id, dialogue);
    const act = cell("act");
    dialogue.turns.push({ speaker: cell("speaker"), text: cell("text"), ...(act && { act }) });
  }
  return [...dialogues.values()];
}

function readLines(text: string): Transcript {
  const lines = numberedLines(text).map(([number, line]) => {
    const [, speaker, said] = SPEAKER.exec(line.replace(TIMESTAMP, "")) ?? [];
    return { number, line, turn: speaker && { speaker: speaker.trim(), text: said ?? "" } };
  });
  if (!lines.some(({ turn }) => turn)) {
    const turns = lines.map(({ line }, at) => ({ speaker: at % 2 === 0 ? "A" : "B", text: line }));
    return { dialogues: [{ id: 1, turns }], form: "one turn a line, from two speakers in turn" };
  }
  const turns: Turn[] = [];
  for (const { number, line, turn } of lines) {
    const last = turns.at(-1);
    if (turn) turns.push(turn);
    else if (last) last.text = `${last.text} ${line}`.trim();
    else
      throw new Error(`Line ${number} names no speaker. Remove it, or write it as “Name: text”.`);
  }
  return { dialogues: [{ id: 1, turns }], form: "“Speaker: text” lines" };
}
