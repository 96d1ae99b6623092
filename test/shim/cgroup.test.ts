import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { MiB } from "../../core/units.ts";
import { Cgroups } from "../../shim/host/cgroup.ts";
import { ContainerCgroups } from "../../shim/runtimes/docker/container-cgroups.ts";
import { Footprint } from "../../shim/runtimes/docker/footprint.ts";
import { scratchFolder } from "../support/scratch.ts";

const recordings = join(import.meta.dirname, "recorded-cgroup-v2");
const recorded = (name) => readFileSync(join(recordings, name), "utf8");

/** Mounts a copy, since the path of a checkout may have spaces, which mountinfo cannot hold as they are. */
function cgroupsAt(moment) {
  const folder = scratchFolder("cgroup");
  cpSync(join(recordings, moment), folder, { recursive: true });
  return new Cgroups(recorded("mountinfo").replace("/sys/fs/cgroup", folder));
}

it("knows cgroup v2 and where it is mounted from its line in mountinfo", () => {
  const cgroups = new Cgroups(recorded("mountinfo"));
  expect(cgroups.version).toBe(2);
  expect(cgroups.at("/berth/job").folder).toBe("/sys/fs/cgroup/berth/job");
});

it("finds a process's cgroup on v2, and none for a process that has gone", () => {
  const cgroups = cgroupsAt("after-kill");
  expect(cgroups.pathIn(recorded("proc-pid-cgroup"))).toBe("/berth/job");
  expect(cgroups.pathIn(undefined)).toBeUndefined();
});

it("lists a cgroup's own processes, and not its children's", () => {
  const cgroups = cgroupsAt("after-kill");
  expect(cgroups.at("/berth/job").pids()).toEqual([130, 131]);
  expect(cgroups.at("/berth").pids()).toEqual([]);
});

it("measures a kill at the limit, and leaves the cache that can be dropped out of the memory in use", () => {
  expect(cgroupsAt("after-kill").at("/berth/job").measure()).toEqual({
    memoryBytes: 6_832_128 - 2_105_344,
    peakBytes: 32 * MiB,
    oomKills: 1,
    cpuSeconds: 0.843437,
    sharedBytes: 4 * MiB,
  });
});

it("counts a child's kill, memory and CPU time in its parent", () => {
  expect(cgroupsAt("after-kill").at("/berth").measure()).toEqual({
    memoryBytes: 6_840_320 - 2_105_344,
    peakBytes: 33_562_624,
    oomKills: 1,
    cpuSeconds: 0.843437,
    sharedBytes: 4 * MiB,
  });
});

it("still finds the kill and the peak in the parent after the child is removed", () => {
  expect(cgroupsAt("after-removal").at("/berth").measure()).toEqual({
    memoryBytes: 36_864 - 8192,
    peakBytes: 33_562_624,
    oomKills: 1,
    cpuSeconds: 0.853239,
    sharedBytes: 0,
  });
});

// biome-ignore format: a table
it.each([
  ["a kill at the limit", "oom 1\noom_kill 1", undefined, false],
  ["a kill by the host", "oom 0\noom_kill 1", undefined, true],
  ["no kill that it has counted", "oom 0\noom_kill 0", undefined, undefined],
  ["a kill by the host, after an earlier attempt's kill at its limit", "oom 1\noom_kill 2", { oomKills: 1, limitOoms: 1 }, true],
  ["a kill at the limit, after an earlier attempt's kill by the host", "oom 1\noom_kill 2", { oomKills: 1, limitOoms: 0 }, false],
])("tells on v2 whether the job's limit was the cause of %s", (_, events, baseline, isBelowLimit) => {
  const cgroup = cgroupsAt("after-removal").at("/berth");
  writeFileSync(join(cgroup.folder, "memory.events"), events);
  expect(cgroup.rulesOutMemoryLimit(32 * MiB, baseline)).toBe(isBelowLimit);
});

it.each([
  ["stayed far below it", 8 * MiB, 8 * MiB, true],
  ["reached it", 32 * MiB, 32 * MiB, false],
  ["reached it together with what was swapped out", 8 * MiB, 32 * MiB, false],
  ["never had a process", 0, 0, undefined],
])("tells on v1 whether the limit can be ruled out for a cgroup that %s", (_, peak, peakWithSwap, isBelowLimit) => {
  const folder = scratchFolder("cgroup");
  writeFileSync(join(folder, "memory.max_usage_in_bytes"), String(peak));
  writeFileSync(join(folder, "memory.memsw.max_usage_in_bytes"), String(peakWithSwap));
  const cgroups = new Cgroups(`1 1 0:1 / ${folder} rw - cgroup cgroup rw,memory`);
  expect(cgroups.at("/").rulesOutMemoryLimit(32 * MiB)).toBe(isBelowLimit);
});

it("gives no figures and no processes for a cgroup that is removed", () => {
  const removed = cgroupsAt("after-removal").at("/berth/job");
  expect(removed.exists()).toBe(false);
  expect(removed.measure()).toEqual({});
  expect(removed.pids()).toEqual([]);
});

it("finds a container's cgroup by its id, wherever the engine has put it", () => {
  const cgroups = cgroupsAt("after-kill");
  const containers = new ContainerCgroups(cgroups);
  const make = (path) => {
    mkdirSync(join(cgroups.at(path).folder, "job"), { recursive: true });
    return cgroups.at(path).folder;
  };
  const folders = ["/system.slice/docker-a1.scope", "/system.slice/docker-b2.scope", "/custom/parent/c3"].map(make);
  expect(["a1", "b2", "c3", "d4"].map((id) => containers.find(id)?.folder)).toEqual([...folders, undefined]);
});

it("rests after a search that finds nothing, and meanwhile still looks beside the last cgroup that it found", () => {
  const cgroups = cgroupsAt("after-kill");
  // Each reading of the time is 100 ms after the one before, so a search seems to take that long.
  let now = 0;
  const containers = new ContainerCgroups(cgroups, () => (now += 100));
  for (const path of ["/docker/a1", "/docker/b2", "/elsewhere/c3"])
    mkdirSync(cgroups.at(path).folder, { recursive: true });
  const isFound = (id) => containers.find(id) !== undefined;
  expect(["a1", "gone", "b2", "c3"].map(isFound)).toEqual([true, false, true, false]);
  now += 2000;
  expect(isFound("c3")).toBe(true);
});

it("keeps a container's count of kills after its cgroup has gone", () => {
  const cgroups = cgroupsAt("after-kill");
  const { folder } = cgroups.at("/berth/job");
  const events = readFileSync(join(folder, "memory.events"), "utf8");
  const parents = { of: () => ({ path: "/no-parent" }) };
  const footprint = new Footprint({ attemptId: "a", cgroups, containers: new ContainerCgroups(cgroups), parents });
  footprint.countEarlyKills("job");
  // The shim has not found the cgroup by a pid, and yet it can measure the job.
  expect(footprint.measure({ memoryBytes: 64 * MiB })).toMatchObject({ oomKills: 1, peakBytes: expect.any(Number) });

  writeFileSync(join(folder, "memory.events"), events.replace("oom_kill 1", "oom_kill 2"));
  footprint.measure({ memoryBytes: 64 * MiB });
  rmSync(folder, { recursive: true });
  expect(footprint.measure({ memoryBytes: 64 * MiB }).oomKills).toBe(2);
});
