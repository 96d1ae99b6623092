// A log's bytes as the lines that a terminal would show. Only its end is kept, so memory does not grow with it.
import Anser from "anser";
import { toByteArray } from "base64-js";
import type { LogChunk } from "../../core/api/bodies.ts";
import { formatSize } from "../../core/units.ts";

export const LINES_KEPT = 10_000;
/** A longer line goes on in the next. */
const LINE_LENGTH = 2000;
/** A program that never resets its colours only ever needs its last few. */
const STYLES_KEPT = 8;
/** Every search starts with one letter, which a long line has hundreds of. */
const MARKS_A_LINE = 10;

// biome-ignore-start lint/suspicious/noControlCharactersInRegex: it is a terminal's escapes that are looked for.
const STYLE = /\x1b\[[\d;]*m/g;
const TO_LINE_START = /\x1b\[[01]?G/g;
/** Titles, links and moves of the cursor, which a page has no use for. */
const OTHER_ESCAPES =
  /\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b\[(?![\d;]*m)[\d;:?]*[A-Za-z]|\x1b\([A-Z]|\x1b[78=>]|[\r\x07]/g;
// biome-ignore-end lint/suspicious/noControlCharactersInRegex: as above.
const STYLE_OR_CHARACTER = new RegExp(`${STYLE.source}|.`, "gsu");

export interface Line {
  number: number;
  stream: LogChunk["stream"];
  /** With its colours' escapes, those that were in force at its start included. */
  raw: string;
  text: string;
}

/** One stream, whose line can be unfinished while the other goes on. */
interface Pen {
  decoder: TextDecoder;
  styles: string[];
  open: { number: number; typed: string } | undefined;
}

const newPen = (): Pen => ({ decoder: new TextDecoder(), styles: [], open: undefined });

export class LogText {
  /** A line is replaced, and never changed. */
  #lines: Line[] = [];
  #count = 0;
  readonly #pens = { stdout: newPen(), stderr: newPen() };

  get lines(): Line[] {
    return this.#lines.slice(-LINES_KEPT);
  }

  add(chunk: LogChunk): void {
    if (chunk.stream === "gap") {
      const text = `${chunk.droppedBytes > 0 ? formatSize(chunk.droppedBytes) : "Some"} of the output is missing here.`;
      this.#lines.push({ number: ++this.#count, stream: "gap", raw: text, text });
    } else {
      const pieces = this.#pens[chunk.stream].decoder.decode(toByteArray(chunk.data), { stream: true }).split("\n");
      for (const [index, piece] of pieces.entries()) this.#type(chunk.stream, piece, index < pieces.length - 1);
    }
    if (this.#lines.length > 2 * LINES_KEPT) this.#lines = this.lines;
  }

  #type(stream: "stdout" | "stderr", piece: string, isEnded: boolean): void {
    const pen = this.#pens[stream];
    if (!piece && !isEnded) return;
    const all = ((pen.open?.typed ?? "") + piece).replace(TO_LINE_START, "\r");
    // What follows a carriage return takes the place of the line. One at the end may yet be half of a CRLF.
    let rest = all.slice(all.replace(/(?<!\r)\r+$/, "").lastIndexOf("\r") + 1);
    do {
      const typed = rest.slice(0, LINE_LENGTH);
      rest = rest.slice(LINE_LENGTH);
      const number = pen.open?.number ?? ++this.#count;
      const raw = pen.styles.join("") + rubbedOut(typed.replace(OTHER_ESCAPES, ""));
      const place = pen.open ? number - (this.#lines[0]?.number ?? 1) : this.#lines.length;
      if (place >= 0) this.#lines[place] = { number, stream, raw, text: raw.replace(STYLE, "") };
      pen.open = isEnded || rest ? undefined : { number, typed };
      if (!pen.open) pen.styles = stylesAfter(raw);
    } while (rest);
  }
}

/** Each backspace takes away the character before it, and leaves the colours. */
function rubbedOut(typed: string): string {
  if (!typed.includes("\b")) return typed;
  const kept: string[] = [];
  for (const piece of typed.match(STYLE_OR_CHARACTER) ?? []) {
    if (piece !== "\b") kept.push(piece);
    else {
      const last = kept.findLastIndex((earlier) => !earlier.startsWith("\x1b"));
      if (last >= 0) kept.splice(last, 1);
    }
  }
  return kept.join("");
}

function stylesAfter(raw: string): string[] {
  const styles = raw.match(STYLE) ?? [];
  return styles.slice(styles.findLastIndex((style) => /\[0*m/.test(style)) + 1).slice(-STYLES_KEPT);
}

export interface Run {
  text: string;
  style: Anser.AnserJsonEntry;
  isMatch: boolean;
}

/** A line in runs of one style, split also where a match of `pattern` starts or ends. */
export function runsOf({ raw, text }: Line, pattern: RegExp | undefined): Run[] {
  const edges = pattern
    ? [...text.matchAll(pattern)].slice(0, MARKS_A_LINE).flatMap(({ index, 0: match }) => [index, index + match.length])
    : [];
  let offset = 0;
  return Anser.ansiToJson(raw, { remove_empty: true }).flatMap((style) => {
    const [from, to] = [offset, offset + style.content.length];
    const starts = [...new Set([from, ...edges.filter((edge) => edge > from && edge < to)])];
    offset = to;
    return starts.map((start, index) => ({
      text: style.content.slice(start - from, (starts[index + 1] ?? to) - from),
      style,
      isMatch: edges.findLastIndex((edge) => edge <= start) % 2 === 0,
    }));
  });
}

/** Finds `wanted` as it is typed, in either case. */
export const patternFor = (wanted: string): RegExp | undefined =>
  wanted ? new RegExp(wanted.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi") : undefined;
