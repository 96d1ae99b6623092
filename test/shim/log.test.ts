import { appendFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, it } from "vitest";
import { decodeFrames, droppedIn } from "../../core/protocol/log-frames.ts";
import { KiB, MINUTE, MiB } from "../../core/units.ts";
import { AttemptLog } from "../../shim/attempt/log.ts";
import { ManualClock } from "../support/manual-clock.ts";
import { scratchFolder } from "../support/scratch.ts";

const roomyDisk = { space: () => ({ totalBytes: 2 ** 32, freeBytes: 2 ** 32, totalInodes: 0, freeInodes: 0 }) };
const openLog = (path, clock = new ManualClock()) => new AttemptLog(path, roomyDisk, clock, () => {});

function readAll(log) {
  const frames = [];
  for (let { from } = log.range; from < log.range.to; ) {
    const { data: bytes } = log.read(from, log.range.to);
    frames.push(...decodeFrames(bytes).frames);
    from += bytes.length;
  }
  return frames;
}

const bytesOf = (frames, stream) =>
  Buffer.concat(frames.filter((frame) => frame.stream === stream).map(({ bytes }) => bytes));

it("lets a reader see lines that are not stored yet, and lets one who reads until an empty page finish", async () => {
  const clock = new ManualClock();
  const log = openLog(join(scratchFolder("log"), "log"), clock);
  const print = (text) => log.append({ stream: "stdout", bytes: Buffer.from(text) });
  const textOf = ({ data }) => bytesOf(decodeFrames(data).frames, "stdout").toString();
  await print("first");
  const first = log.peek(0, false);
  await print("second");
  const next = first.data.length;
  expect([first, log.peek(next, false), log.peek(next, true)].map(textOf)).toEqual(["first", "", "second"]);

  await clock.advance(MINUTE);
  expect([textOf(log.peek(next, false)), log.range.from]).toEqual(["second", 0]);
});

it("sends a reader to the store for the part of a log that the host has let go", async () => {
  const log = openLog(join(scratchFolder("log"), "log"));
  await log.append({ stream: "stdout", bytes: Buffer.alloc(5 * MiB) });
  await log.send(log.range.to, async () => {});
  expect([log.peek(0, true), log.peek(log.range.to, true)]).toEqual([
    { data: Buffer.alloc(0), isAtEnd: false },
    { data: Buffer.alloc(0), isAtEnd: true },
  ]);
});

it("gives back what was written, also to a new shim after the last one died inside a frame", async () => {
  const frame = fc.record({
    stream: fc.constantFrom("stdout", "stderr"),
    bytes: fc.uint8Array({ minLength: 1 }).map(Buffer.from),
  });
  await fc.assert(
    fc.asyncProperty(fc.array(frame, { minLength: 1 }), fc.nat(12), fc.nat(1), async (frames, torn, stream) => {
      const path = scratchFolder("log");
      const log = openLog(path);
      for (const one of frames) await log.append(one);
      appendFileSync(
        join(path, readdirSync(path)[0]),
        Buffer.from([stream, 0, 0, 0, 0, 0, 0, 9, 1, 2, 3, 4]).subarray(0, torn),
      );

      const reopened = openLog(path);
      expect(readAll(reopened)).toEqual(frames);
      expect(reopened.taken()).toMatchObject({
        stdout: bytesOf(frames, "stdout").length,
        stderr: bytesOf(frames, "stderr").length,
      });
    }),
    { numRuns: 50 },
  );
});

it("keeps more for a reader that is away where the disk is larger", async () => {
  const clock = new ManualClock();
  const largeDisk = { space: () => ({ ...roomyDisk.space(), totalBytes: 2 ** 36 }) };
  const log = new AttemptLog(scratchFolder("log"), largeDisk, clock, () => {});
  await log.append({ stream: "stdout", bytes: Buffer.from("x") });
  await clock.advance(MINUTE);
  await log.append({ stream: "stdout", bytes: Buffer.alloc(50 * MiB) });
  expect(bytesOf(readAll(log), "stdout").length).toBe(50 * MiB + 1);
});

it("holds a job back for a reader, then drops the middle, marks it, and keeps the end", async () => {
  const [path, clock] = [scratchFolder("log"), new ManualClock()];
  const log = openLog(path, clock);
  let written = 0;
  const writing = (async () => {
    for (; written < 100 * MiB; written += 64 * KiB)
      await log.append({ stream: "stdout", bytes: Buffer.alloc(64 * KiB) });
    await log.append({ stream: "stderr", bytes: Buffer.from("last words") });
  })();
  await clock.advance(1000);
  expect(written).toBeLessThanOrEqual(32 * MiB);
  await clock.advance(MINUTE);
  await writing;
  log.flush(true);
  expect(log.range.to).toBeLessThan(33 * MiB);

  const frames = readAll(log);
  const gaps = frames.filter(({ stream }) => stream === "gap").map(droppedIn);
  expect(gaps).toEqual([{ stdout: 100 * MiB - bytesOf(frames, "stdout").length, stderr: 0 }]);
  expect(frames.at(-1).bytes.toString()).toBe("last words");
  log.read(log.range.to, log.range.to);
  expect(readdirSync(path)).toHaveLength(1);
});

it("sends a slow reader on to where a faster one has got, and never tells it that the log has ended", async () => {
  const log = openLog(scratchFolder("log"));
  await log.append({ stream: "stdout", bytes: Buffer.alloc(12 * MiB) });
  const { to } = log.range;
  let ahead = 0;
  while (ahead < 9 * MiB) ahead += log.read(ahead, to).data.length;
  expect(log.read(0, to)).toSatisfy(({ from, data }) => from > 8 * MiB && from < ahead && data.length > 0);
});
