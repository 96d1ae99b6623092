import fc from "fast-check";
import { expect, it } from "vitest";
import { LogSearch, MATCHES_SHOWN } from "../../web/log/search.ts";
import { chunk } from "./logs.ts";

function search(wanted, pages, { context = 1, skip = 0 } = {}) {
  const searching = new LogSearch({ wanted, context, skip });
  // Looking at the result on the way, as the page does, must not change it.
  const { count, passages } = pages.map((page) => searching.add([chunk(page)]) ?? searching.found).at(-1);
  return { count, passages: passages.map((lines) => lines.map(({ number, text }) => `${number} ${text}`)) };
}

it.each([
  ["in either case, and through a change of colour", "error", ["a\nER\x1b[31mROR\nb\nc\n"], ["1 a", "2 ERROR", "3 b"]],
  ["as it is typed, and not as a pattern", "a.*", ["abc\n\na.*\r\n"], ["2 ", "3 a.*"]],
  ["on a last line with no break", "fatal", ["a\nFAT", "AL"], ["1 a", "2 FATAL"]],
  ["that a progress bar has written over", "nan", ["1%\rnan\r3%\n"], ["1 1%", "1 nan", "1 3%"]],
])("finds text %s", (_, wanted, pages, passage) => {
  expect(search(wanted, pages)).toEqual({ count: 1, passages: [passage] });
});

it("keeps each line's stream, also when another stream interrupts the line", () => {
  const searching = new LogSearch({ wanted: "hit", context: 1, skip: 0 });
  searching.add([chunk("hit", "stderr"), chunk("hit\n"), chunk("hit", "stderr")]);
  expect(searching.found.passages.flat().map(({ stream }) => stream)).toEqual(["stderr", "stdout", "stderr"]);
});

it("finds a match once in a line of a megabyte, wherever a page ends, and shows the part around it", () => {
  const filler = "x".repeat(500_000);
  for (const [before, after] of [
    ["nee", "dle"],
    ["needle", ""],
  ]) {
    const { count, passages } = search("needle", [filler + before, after + filler]);
    expect([count, passages.flat().filter((line) => line.includes("needle")).length]).toEqual([1, 1]);
    expect(passages.flat().join("").length).toBeLessThan(4000);
  }
});

it("counts every match, and keeps only one page of them", () => {
  const { count, passages } = search("hit", ["hit\na\nb\nc\n".repeat(250)], { skip: MATCHES_SHOWN });
  expect([count, passages.length, passages[0]]).toEqual([250, MATCHES_SHOWN, ["400 c", "401 hit", "402 a"]]);
});

it("shows exactly the lines near a match, in unbroken runs, wherever the pages end", () => {
  const line = fc.oneof({ weight: 6, arbitrary: fc.constantFrom("a", "", "é") }, fc.constant("hit"));
  const holds = (lines, context, cut) => {
    const bytes = Buffer.from(lines.map((text) => `${text}\n`).join(""));
    const isNear = (index) => lines.slice(Math.max(0, index - context), index + context + 1).includes("hit");
    const wanted = [];
    for (const [index, text] of lines.entries()) {
      if (isNear(index) && (index === 0 || !isNear(index - 1))) wanted.push([]);
      if (isNear(index)) wanted.at(-1).push(`${index + 1} ${text}`);
    }
    expect(search("hit", [bytes.subarray(0, cut), bytes.subarray(cut)], { context }).passages).toEqual(wanted);
  };
  fc.assert(
    fc.property(fc.array(line, { maxLength: 90, size: "max" }), fc.integer({ min: 1, max: 3 }), fc.nat(60), holds),
    {
      seed: 1,
    },
  );
});
