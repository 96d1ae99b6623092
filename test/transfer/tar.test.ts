import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, it } from "vitest";
import { unpack } from "../../transfer/folder.ts";
import { confined, readTar, writeTar } from "../../transfer/tar.ts";
import { scratchFolder } from "../support/scratch.ts";

const entry = (type, name, linkname) => ({
  type,
  name,
  linkname,
  mode: 0o4755,
  mtime: new Date(),
  ...(type === "file" ? { size: 3, body: [Buffer.from("bad")] } : { size: 0 }),
});
const ROOT = entry("directory", ".");

/** Unpacks into `box/in`, beside a file that must stay as it is. */
async function unpackBeside(entries, box = scratchFolder("box"), name = ".") {
  writeFileSync(join(box, "victim"), "safe");
  const error = await unpack(confined(readTar(writeTar(entries))), join(box, "in"), name).catch((thrown) => thrown);
  const outside = [
    readdirSync(box).sort(),
    readFileSync(join(box, "victim"), "utf8"),
    statSync(join(box, "victim")).nlink,
  ];
  return { error, box, isSafe: JSON.stringify(outside) === '[["in","victim"],"safe",1]' };
}

it.each([
  ["a parent's name", [ROOT, entry("file", "../victim")]],
  ["an absolute name", [ROOT, entry("file", "/victim")]],
  ["a link to a folder outside", [ROOT, entry("symlink", "a", ".."), entry("file", "a/victim")]],
  [
    "a folder that turns into a link",
    [ROOT, entry("directory", "a"), entry("symlink", "a", ".."), entry("file", "a/victim")],
  ],
  ["a hard link outside", [ROOT, entry("link", "a", "../victim")]],
  ["a hard link through a link", [ROOT, entry("symlink", "up", ".."), entry("link", "a", "up/victim")]],
  ["a root that is a link", [entry("symlink", ".", ".."), entry("file", "victim")]],
])("refuses an archive that reaches out by %s", async (_, entries) => {
  expect(await unpackBeside(entries)).toMatchObject({ isSafe: true, error: { name: "BadArchive" } });
});

it("follows no link that an earlier download left, and keeps no set-user-id bit", async () => {
  const box = scratchFolder("box");
  mkdirSync(join(box, "in"));
  symlinkSync("..", join(box, "in/up"));
  symlinkSync("../victim", join(box, "in/file"));
  expect(await unpackBeside([ROOT], box, "up/new/deep")).toMatchObject({ isSafe: true, error: { name: "BadArchive" } });
  expect(await unpackBeside([entry("file", ".")], box, "file")).toMatchObject({ isSafe: true, error: undefined });
  expect([statSync(join(box, "in/file")).mode & 0o7777, existsSync(join(box, "new"))]).toEqual([0o755, false]);
});

it("lets no archive at all change anything outside its destination", async () => {
  const path = fc
    .array(fc.constantFrom("a", "b", "..", ".", "victim"), { minLength: 1, maxLength: 3 })
    .map((parts) => parts.join("/"));
  const entries = fc.array(fc.tuple(fc.constantFrom("file", "directory", "symlink", "link"), path, path), {
    maxLength: 6,
  });
  await fc.assert(
    fc.asyncProperty(entries, async (drawn) => {
      expect((await unpackBeside([ROOT, ...drawn.map((one) => entry(...one))])).isSafe).toBe(true);
    }),
  );
});
