import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { replaceFile } from "../../transfer/replace-file.ts";
import { describeInBed } from "../support/in-bed.ts";
import { scratchFolder } from "../support/scratch.ts";

describeInBed("replacing a file", () => {
  it("leaves it as it was when the disk has room for only part of the new one", async () => {
    const folder = scratchFolder("small");
    execFileSync("mount", ["-t", "tmpfs", "-o", "size=128k", "tmpfs", folder]);
    onTestFinished(() => void execFileSync("umount", [folder]));
    const file = join(folder, "state");
    await replaceFile(file, "old", true);
    await expect(replaceFile(file, "x".repeat(200_000))).rejects.toThrow("ENOSPC");
    expect([readFileSync(file, "utf8"), readdirSync(folder)]).toEqual(["old", ["state"]]);
  });
});
