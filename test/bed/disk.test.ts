import { spawnSync } from "node:child_process";
import { mkdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { Berth } from "../support/berth.ts";
import { dockerBed } from "../support/docker-bed.ts";
import { smallDisk } from "../support/engine.ts";
import { layer } from "../support/images.ts";
import { describeInBed } from "../support/in-bed.ts";
import { until } from "../support/scratch.ts";

const MiB = 2 ** 20;
const small = { resources: { cpu: 0.1, memory: "256MB" } };
const fill = (file) => spawnSync("sh", ["-c", 'cat /dev/zero > "$0"', file]);

describeInBed("a 300 MB disk", () => {
  const bed = dockerBed();
  const imageOf = async (name, zeroMegabytes) =>
    bed.registry.add(name, { layers: [bed.registry.busybox, await layer([{ name, zeroMegabytes }])] });

  /** A local mode that keeps its own files on `disk` too. */
  async function livingOn(disk) {
    const berth = await new Berth({ ...bed.engine.env, BERTH_HOME: join(disk, `home-${crypto.randomUUID()}`) }).start();
    onTestFinished(async () => {
      await berth.stop();
      rmSync(berth.home, { recursive: true });
    });
    return berth;
  }

  it("is blamed on the job that filled it, and not on its neighbours", async () => {
    const untilFull = "until [ $(df -k / | awk 'NR == 2 { print $4 }') = 0 ]; do sleep 0.1; done; sleep 1";
    const victim = await bed.submit({
      ...small,
      commands: ["echo ready", untilFull, "head -c 99000000 /dev/zero > /tmp/mine"],
    });
    const bystander = await bed.submit({ ...small, commands: ["echo ready", untilFull, "exit 3"] });
    // Like APT, this job gives up before it has written anything.
    const lookedFirst = await bed.submit({
      ...small,
      commands: ["echo ready", untilFull, `echo "E: You don't have enough free space in /var/cache/."`, "exit 100"],
    });
    await Promise.all([victim, bystander, lookedFirst].map((id) => bed.berth.printed(id, "ready")));
    const filler = await bed.submit({ ...small, commands: ["cat /dev/zero > /tmp/fill || sleep 5", "exit 1"] });

    const verdicts = await Promise.all(
      [filler, victim, bystander, lookedFirst].map(async (id) => (await bed.berth.final(id)).verdict),
    );
    expect(verdicts).toMatchObject([
      {
        reason: "disk_full",
        evidence: { filledBy: "job" },
        message: expect.stringContaining("This job filled the disk"),
      },
      {
        reason: "disk_full",
        evidence: { filledBy: "other" },
        message: expect.stringContaining("not because of this job"),
      },
      { reason: "exit_nonzero", exitCode: 3, message: expect.stringContaining("not because of this job") },
      { reason: "disk_full", exitCode: 100, evidence: { filledBy: "other" } },
    ]);
  });

  it("evicts Berth's unused images to make room for a pull, and nobody else's", async () => {
    const [first, second, theirs] = [
      await imageOf("first", 150),
      await imageOf("second", 150),
      await imageOf("theirs", 1),
    ];
    await bed.engine.api(`/images/create?fromImage=${theirs}`, "POST");
    for (const image of [theirs, first])
      expect((await bed.run({ image, commands: "true" })).verdict.reason).toBe("completed");

    const { verdict, job } = await bed.run({ image: second, commands: "true" });
    expect([verdict.reason, job.attempts.length]).toEqual(["completed", 1]);
    expect((await bed.engine.imageNames()).sort()).toEqual([second, theirs]);
  });

  it("runs, or fails as disk_full before its start, each of three jobs whose images do not fit together", async () => {
    const images = [await imageOf("a", 130), await imageOf("b", 130), await imageOf("c", 130)];
    const ids = await Promise.all(images.map((image) => bed.submit({ ...small, image, commands: "sleep 8" })));
    const verdicts = await Promise.all(ids.map(async (id) => (await bed.berth.final(id)).verdict));

    const failed = verdicts.filter(({ reason }) => reason !== "completed");
    expect(failed.length).toBeGreaterThan(0);
    // One job's pull can also fill the disk just as another job's container is being made.
    const phase = expect.stringMatching(/^(pull|create)$/);
    for (const verdict of failed)
      expect(verdict).toMatchObject({ reason: "disk_full", phase, message: expect.stringContaining("free") });
    const roomy = await bed.run({ commands: "true", resources: { disk: "220MB.." } });
    expect([roomy.verdict.reason, bed.engine.freeBytes() > 220 * MiB]).toEqual(["completed", true]);
  });

  it.each([
    ["bytes", "echo filling; cat /dev/zero > /tmp/fill; sleep 1; cat /dev/zero >> /tmp/fill"],
    [
      "inodes",
      "echo filling; cd /tmp; seq 20000 | xargs touch 2>/dev/null; sleep 1; touch more1 more2 more3 more4 more5 more6 more7 more8 more9",
    ],
  ])(
    "still gives a verdict when a job uses up the %s that Berth's own files need, and works on",
    async (resource, commands) => {
      const berth = await livingOn(bed.engine.disk);
      const { stdout, verdict } = await berth.run({ image: bed.image, commands: `${commands}; exit 1` });
      expect([stdout, verdict.reason, verdict.evidence.resource]).toEqual(["filling\n", "disk_full", resource]);
      expect((await berth.run({ image: bed.image, commands: "true" })).verdict.reason).toBe("completed");
    },
  );

  it("is not filled by a job that prints without end, whose dropped output is marked", async () => {
    const berth = await livingOn(bed.engine.disk);
    const flood = await berth.submit({
      ...small,
      image: bed.image,
      commands: ["head -c 500000000 /dev/zero | tr '\\0' y", "echo the end"],
    });
    let lowest = Number.POSITIVE_INFINITY;
    const neighbour = berth.run({ ...small, image: bed.image, commands: "sleep 2; echo fine > /tmp/f; cat /tmp/f" });
    await until(async () => {
      lowest = Math.min(lowest, bed.engine.freeBytes());
      return (await berth.job(flood)).verdict;
    });

    expect([(await berth.job(flood)).verdict.reason, (await neighbour).stdout]).toEqual(["completed", "fine\n"]);
    expect(lowest).toBeGreaterThan(4 * MiB);
    const { bytes, stderr } = await berth.cli("logs", flood);
    expect([bytes.subarray(-9).toString(), stderr]).toEqual([
      "ythe end\n",
      expect.stringContaining("of output was dropped"),
    ]);
  });

  it("fails a job when the shim's own disk is full beforehand, says so while it waits, and recovers", async () => {
    const [berth, disk] = [new Berth(bed.engine.env), smallDisk({ megabytes: 30 })];
    mkdirSync(berth.home);
    symlinkSync(disk, join(berth.home, "shim"));
    onTestFinished(() => berth.stop());
    await berth.start();
    fill(join(disk, "junk"));

    const first = await berth.run({ image: bed.image, commands: "true" });
    const second = await berth.run({ image: bed.image, commands: "true" });
    expect([first.verdict.reason, second.verdict.reason]).toEqual(["disk_full", "disk_full"]);
    expect(second.stderr).toMatch(/local is out of service: the disk under .* has only .* free/);

    rmSync(join(disk, "junk"));
    expect((await berth.run({ image: bed.image, commands: "true" })).verdict.reason).toBe("completed");
  });
});
