import { expect, it } from "vitest";
import { dockerBed } from "../support/docker-bed.ts";
import { behindProxy, clearOomFlag } from "../support/engine-proxy.ts";
import { describeInBed } from "../support/in-bed.ts";

const HOG = { commands: "exec tail /dev/zero", resources: { cpu: 0.3, memory: "32MB" } };

describeInBed("kills for memory", () => {
  const bed = dockerBed();

  it("are named every time out of 50, beside jobs that only exit 137", async () => {
    const jobs = Array.from({ length: 60 }, (_, index) => (index % 6 === 5 ? { ...HOG, commands: "exit 137" } : HOG));
    const ids = await Promise.all(jobs.map(bed.submit));
    const reasons = [];
    for (const id of ids) reasons.push((await bed.berth.final(id)).verdict.reason);
    expect(reasons).toEqual(jobs.map((job) => (job === HOG ? "oom_killed" : "exit_nonzero")));
  }, 240_000);

  it("are named when the engine's flag misses them", async () => {
    const berth = await behindProxy(bed.engine, { rewrite: clearOomFlag });
    const { verdict } = await berth.run({ ...HOG, image: bed.image });
    expect(verdict.reason).toBe("oom_killed");
    expect(verdict.evidence.sources).not.toContain("engine_flag");
  });

  it("are named by the cgroup alone when the flag and the event both miss them", async () => {
    const berth = await behindProxy(bed.engine, {
      rewrite: clearOomFlag,
      ignores: ({ url }) => url.includes("/events"),
    });
    const { verdict } = await berth.run({ ...HOG, image: bed.image, commands: ["tail /dev/zero || sleep 2"] });
    expect(verdict).toMatchObject({ reason: "oom_killed", evidence: { sources: ["cgroup"] } });
  });

  it("are named by a shim that may make no cgroup of its own", async () => {
    const berth = await behindProxy(bed.engine, {
      rewrite: clearOomFlag,
      env: { BERTH_CGROUP_ROOT: "/no/such/cgroup" },
    });
    expect((await berth.run({ ...HOG, image: bed.image })).verdict.reason).toBe("oom_killed");
    expect((await berth.run({ ...HOG, image: bed.image, commands: "exit 137" })).verdict.reason).toBe("exit_nonzero");
  });

  it("have no low sample given as their peak, and lead an array to ask for more memory and not for less", async () => {
    const berth = await behindProxy(bed.engine, { env: { BERTH_CGROUP_ROOT: "/no/such/cgroup" } });
    const { job } = await berth.run({ ...HOG, image: bed.image, array: 6, commands: ["sleep 0.3", HOG.commands] });
    expect([job.summary.outgrownBytes, job.verdict.hint]).toEqual([
      32 * 2 ** 20,
      expect.stringMatching(/--memory 64MB/),
    ]);
    for (let index = 0; index < 6; index++) {
      const { verdict } = await berth.json("status", `${job.id}:${index}`);
      expect(verdict.message).toMatch(/at the job's 32 MiB memory limit.* (Its peak was 3\d|The peak came between)/);
    }
  });

  it("are not blamed for a /dev/shm of the default size that filled", async () => {
    const { verdict } = await bed.run({
      commands: "head -c 134217728 /dev/zero > /dev/shm/f",
      resources: { memory: "128MB" },
    });
    expect(verdict).toMatchObject({ reason: "shm_full", evidence: { limitBytes: 64 * 2 ** 20 } });
    expect(verdict.hint).toBe("Raise resources.shm_size to 128MB or more, and resources.memory to 256MB.");
  });
});
