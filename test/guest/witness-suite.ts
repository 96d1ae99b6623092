// What a shim with no root can see of memory and /dev/shm. `npm run bench:oom-guest` counts many more kills.
import { beforeAll, expect, it } from "vitest";
import { MiB } from "../../core/units.ts";
import { FAST_KILL, imageStores } from "../support/guest/guest-host.ts";

const killed = {
  reason: "oom_killed",
  message: expect.stringContaining("at the job's 32 MiB memory limit"),
  evidence: { oomKills: 1, peakBytes: 32 * MiB, sources: expect.arrayContaining(["cgroup"]) },
};

export function witnessSuite(host) {
  beforeAll(() => host.useEngine(imageStores.overlay2));
  const verdictOn = async (commands, resources = { memory: "32MB" }) =>
    (await host.run({ commands, resources })).verdict;

  it("fast kills are named with a peak, and the jobs that come after them in the same slices are not", async () => {
    const lane = async (kill) => [await verdictOn(kill), await verdictOn("exit 137")];
    const expected = [killed, { reason: "exit_nonzero", message: expect.not.stringContaining("suspected") }];
    expect(await Promise.all([`exec ${FAST_KILL}`, `${FAST_KILL}; true`].map(lane))).toMatchObject([
      expected,
      expected,
    ]);
    expect(await host.parentCgroups()).toHaveLength(2);
  });

  it("a kill by a host that is out of memory is not put down to the job's limit", async () => {
    const id = await host.startJob({ commands: "echo 1000 > /proc/self/oom_score_adj; echo up; exec sleep 600" });
    // The kernel then picks a victim, just as it does when the host has no memory left.
    await host.guest.sh("echo f > /proc/sysrq-trigger");
    expect((await host.user.final(id)).verdict).toMatchObject({
      reason: "oom_killed",
      message: expect.stringContaining("The host ran out of memory"),
      evidence: { belowLimit: true },
    });
  });

  it("a kill is named that came and went while the shim was dead", async () => {
    const id = await host.startJob({ commands: `trap '${FAST_KILL}; exit 0' USR1; echo up; sleep 600 & wait` });
    await host.logOut();
    await host.guest.sh(`kill -9 ${await host.shimPid()}; docker kill --signal USR1 berth-${id}-1`);
    await host.guest.sh(`docker wait berth-${id}-1`);
    await host.user.start();
    expect((await host.user.final(id)).verdict).toMatchObject({ ...killed, exitCode: 0 });
  });

  it.each([
    ["1MB", "2> /dev/null"],
    ["8MB", ""],
  ])("a job that fills a /dev/shm of %s and exits at once is named", async (size, redirection) => {
    const commands = `dd if=/dev/zero of=/dev/shm/x bs=1M count=40 ${redirection}`;
    expect(await verdictOn(commands, { shm_size: size })).toMatchObject({
      reason: "shm_full",
      evidence: { source: "measured", peakBytes: Number.parseInt(size, 10) * MiB },
    });
  });

  it("an engine with the cgroupfs driver gives the same witness", async () => {
    await host.useEngine({ "exec-opts": ["native.cgroupdriver=cgroupfs"] });
    expect(await verdictOn(`exec ${FAST_KILL}`)).toMatchObject(killed);
    expect(await host.parentCgroups()).toContainEqual(expect.stringMatching(/^\/sys\/fs\/cgroup\/berth_\w+_0$/));
  });
}
