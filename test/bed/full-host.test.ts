// A host that runs out of memory while its jobs are within their limits. A limit on the cgroup above all the jobs stands in for
// the host's memory. test/guest has a kill by the host itself.
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { MiB } from "../../core/units.ts";
import { Cgroups } from "../../shim/host/cgroup.ts";
import { Berth } from "../support/berth.ts";
import { dockerBed } from "../support/docker-bed.ts";
import { describeInBed } from "../support/in-bed.ts";

const HOST_BYTES = 160 * MiB;
const large = { cpu: 0.2, memory: "1GB" };
const small = { cpu: 0.2, memory: "32MB" };
/** It asks to be the kernel's first choice, so that the kernel spares Berth's own processes. */
const MAIN_PROCESS_GROWS = "echo 1000 > /proc/self/oom_score_adj; sleep 0.3; exec tail /dev/zero";
const CHILD_GROWS = "tail /dev/zero || sleep 1";
const blamesTheHost = {
  reason: "oom_killed",
  message: expect.stringMatching(/^The host ran out of memory.* 1 GiB limit was not the cause/),
  hint: expect.not.stringContaining("resources.memory"),
  evidence: { belowLimit: true, peakBytes: expect.toSatisfy((bytes) => bytes <= HOST_BYTES) },
};

describeInBed("a host that runs out of memory", () => {
  const bed = dockerBed();
  const hostCgroup = () => new Cgroups().at(bed.engine.cgroup);
  beforeAll(() => hostCgroup().create(HOST_BYTES));

  async function newBerth(env) {
    const berth = await new Berth({ ...bed.engine.env, ...env }).start();
    onTestFinished(() => berth.stop());
    return berth;
  }

  /** Starts a small job that stands by, and goes on with `commands` when it is told to. */
  async function startBystander(berth, commands) {
    const waiting = ["echo up", "until test -e /go; do sleep 0.1; done", commands];
    const id = await berth.submit({ image: bed.image, resources: small, commands: waiting });
    await berth.printed(id, "up");
    return id;
  }

  const isCleared = ({ attempts }) => attempts[0].timeline.some(({ message }) => message.includes("killed nothing"));

  /** Runs the host out of memory beside jobs that then go on with each of `commands`. Gives how those jobs end. */
  async function runBeside(berth, commands) {
    const ids = await Promise.all(commands.map((next) => startBystander(berth, next)));
    const victim = await berth.run({ image: bed.image, commands: CHILD_GROWS, resources: large });
    expect(victim.verdict).toMatchObject(blamesTheHost);
    for (const id of ids) await berth.when(id, isCleared);
    const jobs = [];
    for (const id of ids) jobs.push(await berth.cli("exec", id, "--", "touch", "/go").then(() => berth.final(id)));
    return jobs;
  }

  describe.each([
    ["with parent cgroups", {}],
    ["with no parent cgroups", { BERTH_CGROUP_ROOT: "/no/such/cgroup" }],
  ])("%s", (_, env) => {
    it("is named as the cause of the kill, and changes the verdict of no job that only stood by", async () => {
      const [completes, exits, outgrows] = await runBeside(await newBerth(env), ["true", "exit 137", CHILD_GROWS]);
      expect(completes.verdict).toMatchObject({ reason: "completed", evidence: { oomKills: 0 } });
      expect(exits.verdict.reason).toBe("exit_nonzero");
      expect(outgrows.verdict.message).toContain("at the job's 32 MiB memory limit");
      const killsOf = ({ attempts }) =>
        attempts[0].timeline.filter(({ kind }) => kind === "oom").map(({ message }) => message);
      expect([completes, outgrows].map(killsOf)).toEqual([[], [expect.stringContaining("32 MiB")]]);
    });
  });

  it("is not held against a job that stood by, when the next shim hears the engine's events again", async () => {
    const berth = await newBerth();
    const id = await startBystander(berth, "true");
    await berth.run({ image: bed.image, commands: CHILD_GROWS, resources: large });
    await berth.when(id, isCleared);
    await berth.stop();
    const docker = (...words) => promisify(execFile)("docker", words, { env: berth.env });
    // The job's exit can end this command before it has answered.
    await docker("exec", `berth-${id}-1`, "touch", "/go").catch(() => {});
    await docker("wait", `berth-${id}-1`);
    await berth.start();
    expect((await berth.final(id)).verdict).toMatchObject({ reason: "completed", evidence: { oomKills: 0 } });
  });

  it("is named for a job that exits with 0 the moment that its child is killed", async () => {
    const { verdict } = await bed.run({ commands: "sleep 0.3; tail /dev/zero || exit 0", resources: large });
    expect(verdict).toMatchObject({ ...blamesTheHost, exitCode: 0 });
  });

  it("counts as an interruption, and makes no job grow", async () => {
    const policies = { on_oom: { max: "4GB" }, retry: { on_events: ["interruption"], attempts: 2 } };
    const { job } = await bed.run({ commands: MAIN_PROCESS_GROWS, resources: large, ...policies });
    expect(job.attempts.map(({ reserved }) => reserved.memoryBytes)).toEqual([1024 * MiB, 1024 * MiB]);
  });

  it("is named when the kill takes the container's own cgroup with it", async () => {
    const { verdict, job } = await bed.run({ commands: MAIN_PROCESS_GROWS, resources: large });
    expect(verdict).toMatchObject(blamesTheHost);
    expect(job.attempts[0].timeline.map(({ message }) => message)).toContain("The host ran out of memory.");
  });

  it("is named for a job with no image", async () => {
    const berth = await newBerth();
    // Such a job's cgroup is made below the shim's own. So the control plane is moved, and the next shim that it starts inherits that place.
    writeFileSync(join(hostCgroup().folder, "cgroup.procs"), String(berth.endpoint.pid));
    process.kill(berth.shimPid, "SIGKILL");
    expect((await berth.run({ commands: MAIN_PROCESS_GROWS, resources: large })).verdict).toMatchObject(blamesTheHost);
  });

  it("is the cause that a dependant gives, and no reason for an array to ask for another size", async () => {
    const { job } = await bed.run({ name: "sweep", array: 1, commands: MAIN_PROCESS_GROWS, resources: large });
    expect([job.children.reasons, job.verdict.hint]).toEqual([
      { oom_killed: 1 },
      expect.not.stringContaining("--memory"),
    ]);
    const dependant = await bed.run({ commands: "true", depends_on: [job.id], resources: small });
    expect(dependant.verdict.message).toContain("was killed when its host ran out of memory");
  });
});
