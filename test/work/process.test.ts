import { appendFileSync, existsSync, readdirSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join, resolve } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { Berth } from "../support/berth.ts";
import { describeInBed } from "../support/in-bed.ts";
import { attachContract } from "./attach-contract.ts";
import { filesContract } from "./files-contract.ts";

const berth = new Berth();
beforeAll(() => berth.start());
afterAll(() => berth.stop());

describe("files of a job with no image", () => {
  filesContract({ berth });

  it("runs a program that is one of the job's files", async () => {
    writeFileSync(join(berth.folder, "go"), "#!/bin/sh\necho $DSTACK_NODE_RANK/$DSTACK_NODES_NUM", { mode: 0o755 });
    expect((await berth.cli("run", "-u", "go", "--entrypoint", "./go")).stdout).toBe("0/1\n");
  });

  it("runs examples/train.yml to its end, from its checkpoint", async () => {
    expect(await berth.cli("run", resolve("examples/train.yml"), "--", "3")).toMatchObject({
      code: 0,
      stdout: "epoch 1\nepoch 2\nepoch 3\n",
    });
  });

  it("sends a folder in which a log is growing", async () => {
    berth.file(Buffer.alloc(2 ** 23), "busy/data");
    const writer = setInterval(() => appendFileSync(join(berth.folder, "busy/z.log"), "more\n"), 2);
    expect((await berth.cli("run", "-u", "busy", "--", "true").finally(() => clearInterval(writer))).code).toBe(0);
  });

  it("never writes them over the user's own", async () => {
    const target = join(berth.folder, "mine");
    const { verdict } = await berth.run({ files: [`${berth.file("x", "x")}:${target}`], commands: "true" });
    expect([verdict.reason, verdict.message, existsSync(target)]).toEqual([
      "unschedulable",
      expect.stringContaining("needs a container to have files in"),
      false,
    ]);
  });

  it("refuses one byte over the limit at once, with the size, the limit and the path", async () => {
    truncateSync(join(berth.folder, berth.file("", "huge")), 5 * 2 ** 30 - 1536 + 1);
    const before = await berth.json("ps", "-a");
    const { code, stderr } = await berth.cli("run", berth.file("commands: [ls]\nfiles:\n  - huge\n", "big.yml"));
    expect([code, stderr]).toEqual([
      2,
      expect.stringMatching(/big.yml:3: .*5,368,709,632 bytes.*limit is 5 GiB.*is huge/),
    ]);
    expect(await berth.json("ps", "-a")).toEqual(before);
  });

  it("never starts a job whose archive has been damaged in the store", async () => {
    const file = { files: [berth.file("x".repeat(2000), "damaged")], commands: "echo started" };
    const { sha256 } = (await berth.run(file)).job.spec.files[0].archive;
    const stored = readdirSync(berth.home, { recursive: true }).find((path) => path.endsWith(sha256));
    const handle = await open(join(berth.home, stored), "r+");
    await handle.write("y", 1000).finally(() => handle.close());

    const { stdout, verdict } = await berth.run(file);
    expect([stdout, verdict.reason, verdict.message]).toEqual([
      "",
      "start_failed",
      expect.stringContaining("checksum"),
    ]);
  });

  it("fails a job that succeeded if its outputs cannot be stored", async () => {
    rmSync(join(berth.home, "blobs/outputs"), { recursive: true, force: true });
    writeFileSync(join(berth.home, "blobs/outputs"), "");
    const { code, verdict } = await berth.run({ commands: "echo > out", outputs: "out" });
    rmSync(join(berth.home, "blobs/outputs"));
    expect([code, verdict]).toMatchObject([125, { reason: "outputs_failed", phase: "collect", exitCode: 0 }]);
  });

  it("does not blame the job for a Python that cannot be had", async () => {
    const lean = new Berth({ PATH: "/usr/bin:/bin", UV_OFFLINE: "1" });
    const { verdict, stdout } = await lean.run({ python: "3.19", commands: "echo started" }).finally(() => lean.stop());
    expect([verdict.reason, stdout]).toEqual(["start_failed", ""]);
  });
});

describeInBed("attach and exec, for a job with no image", () => attachContract({ berth }));
