// A host that runs out of memory while its jobs are within their limits. A limit on the cgroup above all the jobs stands in for
// the host's memory. test/guest has a kill by the host itself.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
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

  /** Starts a job that goes on with `commands` when it is told to. */
  async function startWaiting(berth, commands) {
    const waiting = ["echo up", "until test -e /go; do sleep 0.1; done", commands];
    const id = await berth.submit({ image: bed.image, resources: small, commands: waiting });
    await berth.printed(id, "up");
    return () => berth.cli("exec", id, "--", "touch", "/go").then(() => berth.final(id));
  }

  describe.each([
    ["with parent cgroups", {}],
    ["with no parent cgroups", { BERTH_CGROUP_ROOT: "/no/such/cgroup" }],
  ])("%s", (_, env) => {
    it("is named as the cause of the kill, and fails no job that only stood by", async () => {
      const berth = await newBerth(env);
      const [finish, outgrow] = await Promise.all(["true", CHILD_GROWS].map((next) => startWaiting(berth, next)));
      expect((await berth.run({ image: bed.image, commands: CHILD_GROWS, resources: large })).verdict).toMatchObject(
        blamesTheHost,
      );
      expect((await finish()).verdict).toMatchObject({ reason: "completed", evidence: { oomKills: 0 } });
      expect((await outgrow()).verdict.message).toContain("at the job's 32 MiB memory limit");
    });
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

  it("is the cause that a dependant gives, and no reason for an array to ask for less memory", async () => {
    const { job } = await bed.run({ name: "sweep", array: 1, commands: MAIN_PROCESS_GROWS, resources: large });
    expect([job.children.reasons, job.verdict.hint]).toEqual([
      { oom_killed: 1 },
      expect.not.stringContaining("--memory"),
    ]);
    const dependant = await bed.run({ commands: "true", depends_on: [job.id], resources: small });
    expect(dependant.verdict.message).toContain("was killed when its host ran out of memory");
  });
});
