import fc from "fast-check";
import { expect, it } from "vitest";
import { LINES_KEPT, LogText, patternFor, runsOf } from "../../web/job/log-text.ts";

const chunk = (bytes, stream = "stdout") => ({ stream, data: Buffer.from(bytes).toString("base64") });
function linesOf(...chunks) {
  const log = new LogText();
  for (const one of chunks) log.add(one.stream ? one : chunk(one));
  return log.lines;
}

it.each([
  ["CRLF", ["a\r", "\nb\r\n"], ["a", "b"]],
  ["a progress bar", ["10%\r20%", "\r30%\ndone"], ["30%", "done"]],
  ["a megabyte of carriage returns", [`${"\r".repeat(2 ** 20)}a`], ["a"]],
  ["a bar that moves the cursor", ["one\x1b[2K\x1b[1Gtwo\n"], ["two"]],
  ["a spinner", ["wait |\b/\b-\b\bed\n"], ["waited"]],
  ["a spinner in colour", ["\x1b[32m|\x1b[0m\b\x1b[32m/\x1b[0m\b\bdone\n"], ["done"]],
  ["a backspace over an emoji", ["a🚢\bb"], ["ab"]],
  ["styles that it does not know", ["\x1b7\x1b[38:5:208ma\x1b[4:3m\x1b8\n"], ["a"]],
  ["empty lines", ["\n\na\n"], ["", "", "a"]],
  ["titles and moves of the cursor", ["\x1b]0;title\x07\x1b[2K\x1b[?25la\n"], ["a"]],
  ["an unfinished line while stderr goes on", ["a", chunk("oops\n", "stderr"), "b\n"], ["ab", "oops"]],
  ["a gap", ["a\n", { stream: "gap", droppedBytes: 2048 }], ["a", "2 KiB of the output is missing here."]],
])("shows %s as a terminal would", (_, chunks, lines) => {
  expect(linesOf(...chunks).map(({ text }) => text)).toEqual(lines);
});

it("gives the same lines wherever the bytes are cut", () => {
  const piece = fc.constantFrom("a", "é", "🚢", "\n", "\r\n", "\r", "\b", "\x1b[31m", "\x1b[0m");
  fc.assert(
    fc.property(fc.array(piece), fc.nat(), (pieces, at) => {
      const bytes = Buffer.from(pieces.join(""));
      const cut = at % (bytes.length + 1);
      expect(linesOf(bytes.subarray(0, cut), bytes.subarray(cut))).toEqual(linesOf(bytes));
    }),
  );
});

it("carries a colour from line to line, and marks a match that runs across colours", () => {
  const [, line] = linesOf("\x1b[31mone\ntwo (a\x1b[0m.b) three\n");
  expect(runsOf(line, patternFor("(A.B)")).map(({ text, style, isMatch }) => [text, !!style.fg, isMatch])).toEqual([
    ["two ", true, false],
    ["(a", true, true],
    [".b)", false, true],
    [" three", false, false],
  ]);
});

it("keeps only the end of a long log, and of a line that never ends", () => {
  const lines = linesOf("x\n".repeat(3 * LINES_KEPT), "last");
  expect([lines.length, lines.at(-1)]).toMatchObject([LINES_KEPT, { number: 3 * LINES_KEPT + 1, text: "last" }]);
  expect(linesOf("x".repeat(3000), "x".repeat(2000)).map(({ text }) => text.length)).toEqual([2000, 2000, 1000]);
});
