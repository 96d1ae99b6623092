import { createHash } from "node:crypto";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, it } from "vitest";
import { GiB, MINUTE } from "../../core/units.ts";
import { SharedInputs } from "../../shim/files/shared-inputs.ts";
import { scratchFolder } from "../support/scratch.ts";

const CONTENT = "an array's files";
const archive = { sha256: createHash("sha256").update(CONTENT).digest("hex"), bytes: CONTENT.length };

/** The store fails its first `failures` downloads halfway. */
function hostWith({ failures = 0, freeBytes = 100 * GiB } = {}) {
  const folder = { sharedInputs: join(scratchFolder("shim"), "inputs") };
  folder.space = () => ({ totalBytes: 100 * GiB, freeBytes, totalInodes: 0, freeInodes: 0 });
  const host = { now: 0, downloads: 0, copies: () => readdirSync(folder.sharedInputs).length };
  async function* fetch() {
    const fails = ++host.downloads <= failures;
    yield Buffer.from(CONTENT.slice(0, 5));
    if (fails) throw new Error("the connection broke");
    yield Buffer.from(CONTENT.slice(5));
  }
  host.inputs = new SharedInputs(folder, { now: () => host.now });
  host.read = () => text(host.inputs.read(archive, fetch)).catch(({ message }) => message);
  return host;
}

it("downloads an archive once for children that want it together, or one after another", async () => {
  const host = hostWith();
  expect([...(await Promise.all([host.read(), host.read()])), await host.read()]).toEqual([CONTENT, CONTENT, CONTENT]);
  expect(host.downloads).toBe(1);
});

it("fails only the child whose download broke, and keeps nothing of that download", async () => {
  const host = hostWith({ failures: 1 });
  expect(await Promise.all([host.read(), host.read(), host.read()])).toEqual([
    "the connection broke",
    CONTENT,
    CONTENT,
  ]);
  expect([host.downloads, host.copies()]).toEqual([2, 1]);
});

it("keeps a copy while a child is on the host, and deletes it a minute after the last", async () => {
  const host = hostWith();
  await host.read();
  const copiesAt = (now, isWanted) => {
    host.now = now;
    host.inputs.trim(() => isWanted);
    return host.copies();
  };
  expect([copiesAt(10 * MINUTE, true), copiesAt(10.5 * MINUTE, false), copiesAt(12 * MINUTE, false)]).toEqual([
    1, 1, 0,
  ]);
});

it("keeps no copy on a disk that has little room for one", async () => {
  const host = hostWith({ freeBytes: 2 * archive.bytes });
  expect([await host.read(), await host.read(), host.downloads]).toEqual([CONTENT, CONTENT, 2]);
});
