// The pool of parents, on folders that stand in for cgroup v2. test/guest has the real kernel and the real systemd.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { MiB } from "../../core/units.ts";
import { Cgroups } from "../../shim/host/cgroup.ts";
import { StateFolder } from "../../shim/host/state-folder.ts";
import { ParentCgroups } from "../../shim/runtimes/docker/parent-cgroups.ts";
import { usedSince } from "../../shim/runtimes/docker/used-since.ts";
import { scratchFolder } from "../support/scratch.ts";

const systemd = { cgroupDriver: "systemd", sharesKernel: true, isRootless: false };
const slice = (index) => `system-berth_0123abcd_${index}.slice`;

function newHost({ filesystem = "cgroup2 cgroup2 rw", cgroupRoot } = {}) {
  const mountPoint = scratchFolder("cgroup");
  const cgroups = new Cgroups(`1 1 0:1 / ${mountPoint} rw - ${filesystem}`);
  const folder = new StateFolder(scratchFolder("shim"));
  const write = (path, name, text) => {
    mkdirSync(join(mountPoint, path), { recursive: true });
    writeFileSync(join(mountPoint, path, name), text);
  };
  write(cgroupRoot ?? "system.slice", "cgroup.procs", "");
  return { write, newShim: () => new ParentCgroups({ cgroups, folder, owner: "0123abcd4567", cgroupRoot }) };
}

it("gives attempts that overlap a slice each, and gives a slice out again once it is free", async () => {
  const parents = newHost().newShim();
  const assign = (attemptId) => parents.assign(attemptId, systemd);
  expect(await Promise.all(["a", "b", "a"].map(assign))).toEqual([slice(0), slice(1), slice(0)]);
  parents.release("a");
  expect([await assign("c"), await assign("d")]).toEqual([slice(0), slice(2)]);
});

it("leaves the next shim each attempt's slice and the counts that it began with", async () => {
  const { newShim, write } = newHost();
  write(`system.slice/${slice(0)}`, "memory.events", "max 36\noom_kill 4\n");
  await newShim().assign("a", systemd);
  write(`system.slice/${slice(0)}`, "memory.events", "max 50\noom_kill 5\n");

  const next = newShim();
  expect(next.of("a")).toMatchObject({ path: `/system.slice/${slice(0)}`, baseline: { oomKills: 4, limitHits: 36 } });
  expect(await next.assign("b", systemd)).toBe(slice(1));
});

it("passes over a slice that still has a process", async () => {
  const { newShim, write } = newHost();
  write(`system.slice/${slice(0)}/docker-1.scope`, "cgroup.procs", "77\n");
  expect(await newShim().assign("a", systemd)).toBe(slice(1));
});

it("names slices after the slice that the host's owner has chosen", async () => {
  const parents = newHost({ cgroupRoot: "/lab.slice/lab-jobs.slice" }).newShim();
  expect(await parents.assign("a", systemd)).toBe("lab-jobs-berth_0123abcd_0.slice");
  expect(parents.of("a").path).toBe("/lab.slice/lab-jobs.slice/lab-jobs-berth_0123abcd_0.slice");
});

it.each([
  ["on cgroup v1", { filesystem: "cgroup cgroup rw,memory" }, systemd],
  ["for a rootless engine", {}, { ...systemd, isRootless: true }],
  ["for an engine in a virtual machine", {}, { ...systemd, sharesKernel: false }],
])("gives no slice %s", async (_, host, facts) => {
  expect(await newHost(host).newShim().assign("a", facts)).toBeUndefined();
});

const baseline = { oomKills: 4, limitHits: 36, peakBytes: 40 * MiB, chargedBytes: MiB };

// biome-ignore format: a table
it.each([
  ["was killed at its limit", { oomKills: 5, limitHits: 50 }, 32 * MiB, { oomKills: 1, peakBytes: 32 * MiB }],
  ["raised the parent's peak", { peakBytes: 61 * MiB }, 100 * MiB, { oomKills: 0, peakBytes: 60 * MiB }],
  ["stayed under an earlier attempt's peak", {}, 100 * MiB, { oomKills: 0, peakBoundBytes: 40 * MiB }],
  ["had its parent made anew by systemd", { oomKills: 0, limitHits: 0, peakBytes: 0 }, 32 * MiB, { oomKills: 0, peakBoundBytes: 32 * MiB }],
])("measures an attempt that %s", (_, change, limitBytes, measurement) => {
  expect(usedSince(baseline, { ...baseline, ...change }, limitBytes)).toEqual(measurement);
});
