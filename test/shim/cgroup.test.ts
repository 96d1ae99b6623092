import { cpSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { MiB } from "../../core/units.ts";
import { Cgroups } from "../../shim/host/cgroup.ts";
import { ContainerCgroups } from "../../shim/runtimes/docker/container-cgroups.ts";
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
