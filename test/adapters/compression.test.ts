import { gzipSync } from "node:zlib";
import { expect, it } from "vitest";
import { textOf } from "../../adapters/store/compression.ts";

const RECORD = '{"format":2,"revision":7,"state":"running"}';

// These bytes name their dictionary by its checksum, so any edit to the dictionary fails this test.
it("reads a record that was stored with the dictionary", () => {
  expect(textOf(Buffer.from("eLvtDiMXq8ZePphjlmK1AD2DDpI=", "base64"))).toBe(RECORD);
});

it("reads a record that was stored as text, or as gzip", () => {
  expect([textOf(RECORD), textOf(gzipSync(RECORD))]).toEqual([RECORD, RECORD]);
});
