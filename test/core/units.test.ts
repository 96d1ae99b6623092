import fc from "fast-check";
import { expect, it } from "vitest";
import { counted, formatSize, GiB, MiB, parseDuration, parseSize, sizeLiteral } from "../../core/units.ts";

it.each(["8GB", "8G", "8Gi", "8 GiB", "8gb", "8", " 8 gb ", "8192MB", "0.0078125TB"])("reads %j as 8 GiB", (text) => {
  expect(parseSize(text)).toBe(8 * GiB);
});

it.each(["", "GB", "-1GB", "8 gigs", "1e3", "8,5GB", "8GB8", `${"9".repeat(30)}TB`])("refuses the size %j", (text) => {
  expect(parseSize(text)).toBeUndefined();
});

it.each([
  ["90", 90],
  ["90s", 90],
  ["1.5h", 5400],
  ["1.1h", 3960],
  ["0.0001s", 1],
  ["1h 30M", 5400],
  ["2w", 1_209_600],
  ["1h30", undefined],
  ["soon", undefined],
])("reads the duration %j as %j", (text, seconds) => {
  expect(parseDuration(text)).toBe(seconds);
});

it("writes a size for a job file that is never smaller than what it must hold", () => {
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 2 ** 45 }), (bytes) => {
      expect(parseSize(sizeLiteral(bytes))).toBeGreaterThanOrEqual(bytes);
      expect(parseSize(sizeLiteral(bytes))).toBeLessThanOrEqual(bytes * 1.25 + MiB);
    }),
  );
});

it("words amounts for people", () => {
  expect([formatSize(15 * MiB), formatSize(1.5 * GiB), formatSize(12)]).toEqual(["15 MiB", "1.5 GiB", "12 bytes"]);
  expect([counted(1, "CPU"), counted(0.25, "CPU"), counted(8000, "file")]).toEqual([
    "1 CPU",
    "0.25 CPUs",
    "8,000 files",
  ]);
});
