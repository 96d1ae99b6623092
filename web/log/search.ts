// Finds text in a whole log, as `grep -i -C` would, in memory that does not grow with the log.
import stripAnsi from "strip-ansi";
import type { LogChunk } from "../../core/api/bodies.ts";
import { KiB } from "../../core/units.ts";
import { ChunkDecoder } from "./chunks.ts";

export const MATCHES_SHOWN = 100;
/** Of a longer line, only this much is shown, from a little before its first match. */
const SHOWN_LENGTH = 1000;
/** A line that goes on beyond this is searched in pieces. */
const OPEN_LENGTH = 64 * KiB;

export interface FoundLine {
  /** From 1. What a carriage return has written over is searched too, so several may have one number. */
  number: number;
  stream: LogChunk["stream"];
  text: string;
  isMatch: boolean;
}

export interface Found {
  /** How many lines match, in all that has been read. */
  count: number;
  /** Each is a run of lines: one or more matches, with their context. */
  passages: FoundLine[][];
}

/** Finds `wanted` as it is typed, in either case. */
export const patternFor = (wanted: string): RegExp => new RegExp(wanted.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");

export class LogSearch {
  readonly #decoder = new ChunkDecoder();
  readonly #options: { wanted: string; context: number; skip: number };
  readonly #pattern: RegExp;
  #found: Found = { count: 0, passages: [] };
  /** The lines since the last passage, of which only the last `context` are needed. */
  #recent: FoundLine[] = [];
  /** How many more lines belong to the last passage. */
  #owed = 0;
  #number = 1;
  /** The line that has not ended yet, and the stream that is writing it. */
  #open = "";
  #stream: LogChunk["stream"] = "stdout";

  /** It keeps the passages of the matches that come after the first `skip`. */
  constructor(options: { wanted: string; context: number; skip: number }) {
    this.#options = options;
    this.#pattern = patternFor(options.wanted);
  }

  add(chunks: LogChunk[]): void {
    for (const { stream, text } of this.#decoder.decode(chunks)) {
      // Two streams never share a line.
      if (stream !== this.#stream && this.#open !== "") this.#addText(`${this.#open}\n`);
      this.#stream = stream;
      this.#addText(this.#open + text);
    }
  }

  #addText(text: string): void {
    // A carriage return at the very end may be half of a CRLF.
    const end = Math.max(text.lastIndexOf("\n"), text.slice(0, -1).lastIndexOf("\r")) + 1;
    this.#open = text.slice(end);
    const lines = stripAnsi(text.slice(0, end)).split("\n");
    for (const [index, line] of lines.entries()) {
      const isEnded = index < lines.length - 1;
      const pieces = line.includes("\r") ? line.split("\r").filter(Boolean) : line || isEnded ? [line] : [];
      for (const piece of pieces.length === 0 && isEnded ? [""] : pieces) this.#take(piece);
      if (isEnded) this.#number++;
    }
    if (this.#open.length > OPEN_LENGTH) {
      this.#take(stripAnsi(this.#open));
      // So that a match which lies across the cut is found in the next piece, and none is found in both.
      this.#open = this.#open.slice(this.#open.length - this.#options.wanted.length + 1);
    }
  }

  /** It includes the last line, even if that has no line break yet. */
  get found(): Found {
    const settled = [this.#found, this.#recent, this.#owed] as const;
    [this.#found, this.#recent] = structuredClone([this.#found, this.#recent] as const);
    if (this.#open) this.#take(stripAnsi(this.#open).replace("\r", ""));
    const found = this.#found;
    [this.#found, this.#recent, this.#owed] = settled;
    return found;
  }

  #take(text: string): void {
    const { context, skip } = this.#options;
    const at = text.search(this.#pattern);
    if (at >= 0) this.#found.count++;
    const isShown = at >= 0 && skip < this.#found.count && this.#found.count <= skip + MATCHES_SHOWN;
    const line = { number: this.#number, stream: this.#stream, text: shortened(text, at), isMatch: at >= 0 };
    const { passages } = this.#found;
    if (isShown) {
      if (passages.length === 0 || this.#recent.length > context) passages.push([]);
      passages.at(-1)?.push(...this.#recent.slice(-context), line);
      [this.#recent, this.#owed] = [[], context];
    } else if (this.#owed > 0) {
      passages.at(-1)?.push(line);
      this.#owed--;
    } else if (this.#recent.push(line) > 100 * context) {
      this.#recent = this.#recent.slice(-context - 1);
    }
  }
}

function shortened(text: string, matchAt: number): string {
  if (text.length <= SHOWN_LENGTH) return text;
  const from = Math.max(0, matchAt - SHOWN_LENGTH / 4);
  return `${from > 0 ? "…" : ""}${text.slice(from, from + SHOWN_LENGTH)}${from + SHOWN_LENGTH < text.length ? "…" : ""}`;
}
