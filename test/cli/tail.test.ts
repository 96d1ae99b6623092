import fc from "fast-check";
import { expect, it } from "vitest";
import { lastLinesOf } from "../../cli/tail.ts";
import { decodeFrames, encodeFrame, frameStartIn, LARGEST_FRAME_BYTES } from "../../core/protocol/log-frames.ts";

it("takes the same last lines however the text is cut into frames", () => {
  const piece = fc.array(fc.constantFrom("a", "\n"), { minLength: 1 }).map((letters) => letters.join(""));
  fc.assert(
    fc.property(fc.array(piece), fc.nat(6), (pieces, count) => {
      const lines = pieces.join("").match(/[^\n]*\n|[^\n]+/g) ?? [];
      const kept = lastLinesOf(
        pieces.map((text) => ({ stream: "stdout", bytes: Buffer.from(text) })),
        count,
      );
      expect(kept.map(({ bytes }) => bytes).join("")).toBe(lines.slice(Math.max(0, lines.length - count)).join(""));
    }),
  );
});

it("finds a true frame in a log that is cut anywhere, though the job has printed what looks like frames", () => {
  const lookalike = encodeFrame({ stream: "stderr", bytes: Buffer.alloc(56, "x") });
  const frame = (at) => encodeFrame({ stream: "stdout", bytes: Buffer.alloc(LARGEST_FRAME_BYTES, lookalike), at });
  const log = Buffer.concat([1, undefined, 3, 4].map(frame));
  fc.assert(
    fc.property(fc.nat(LARGEST_FRAME_BYTES + 100), (cut) => {
      const part = log.subarray(cut);
      const { frames } = decodeFrames(part.subarray(frameStartIn(part)));
      expect(new Set(frames.map(({ stream }) => stream))).toEqual(new Set(["stdout"]));
      expect(frames.at(-1).at).toBe(4);
    }),
    { numRuns: 10 },
  );
});
