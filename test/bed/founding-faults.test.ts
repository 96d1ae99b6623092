import { expect, it } from "vitest";
import { Berth } from "../support/berth.ts";
import { dockerBed } from "../support/docker-bed.ts";
import { layer } from "../support/images.ts";
import { describeInBed } from "../support/in-bed.ts";

const MiB = 2 ** 20;
const CHILD_OUTGROWS_15_MIB = { commands: ["tail /dev/zero || exit 1"], resources: { memory: "15MB" }, retry: true };

describeInBed("on a real engine, kernel and disk", () => {
  const bed = dockerBed();

  it("pulls, creates and runs a container, streams its output, and exits with its code", async () => {
    const { code, stdout, stderr, job } = await bed.run({ commands: ["echo out", "echo err >&2", "exit 7"] });

    expect({ code, stdout }).toEqual({ code: 7, stdout: "out\n" });
    expect(stderr).toMatch(/Pulling .*busybox[\s\S]*created[\s\S]*started[\s\S]*^err$[\s\S]*exit_nonzero/m);
    expect(await bed.berth.statesOf(job.attempts[0])).toEqual(["Placed", "Pull", "Create", "Run", "Verdict", "Failed"]);
    expect(await bed.engine.containers()).toEqual([]);
    expect(bed.engine.cgroupsLeft()).toEqual([]);
  });

  it("names a disk that filled during the pull, never creates the container, and keeps the host usable", async () => {
    const image = bed.registry.add("huge", {
      layers: [bed.registry.busybox, await layer([{ name: "zeros", zeroMegabytes: 400 }])],
    });
    const since = Date.now();

    const { code, job, verdict } = await bed.run({ image, commands: ["true"], retry: true });

    expect(verdict).toMatchObject({ reason: "disk_full", phase: "pull", evidence: { resource: "bytes" } });
    expect(verdict.evidence.freeBytes).toBeGreaterThan(200 * MiB);
    expect(verdict.message).toMatch(/had 2\d\d(\.\d)? MiB free/);
    expect(verdict.hint).toContain("resources.disk: 1GB..");
    expect(code).toBe(125);
    expect(job.attempts.map(({ verdict }) => verdict)).toEqual([verdict]);
    expect(await bed.berth.statesOf(job.attempts[0])).toEqual(["Placed", "Pull", "Verdict", "DiskFull"]);
    expect(await bed.engine.containerEvents(since)).toEqual([]);
    expect((await bed.run({ commands: ["true"] })).verdict.reason).toBe("completed");
  });

  async function expectOneOutOfMemory(berth, { code, job, verdict }) {
    expect(verdict).toMatchObject({
      reason: "oom_killed",
      phase: "run",
      exitCode: 1,
      evidence: { limitBytes: 15 * MiB },
    });
    expect(verdict.evidence.peakBytes).toBeGreaterThan(14 * MiB);
    expect(verdict.message).toContain("15 MiB memory limit");
    expect(code).toBe(137);
    expect(job.attempts).toHaveLength(1);
    expect(await berth.statesOf(job.attempts[0])).toEqual([
      "Placed",
      "Pull",
      "Create",
      "Run",
      "Verdict",
      "OutOfMemory",
    ]);
  }

  it("names a child that was killed for memory though the shell exits 1, and does not run it again", async () => {
    await expectOneOutOfMemory(bed.berth, await bed.run(CHILD_OUTGROWS_15_MIB));
  });

  it.each([
    ["cgroup", {}],
    ["watchdog", { BERTH_CGROUPS: "off" }],
  ])("does the same in the process runtime, under a %s", async (source, env) => {
    const berth = new Berth(env);
    const result = await berth.run(CHILD_OUTGROWS_15_MIB);
    await expectOneOutOfMemory(berth, result).finally(() => berth.stop());
    expect(result.verdict.evidence.source).toBe(source);
  });
});
