import { expect, it } from "vitest";
import { GiB } from "../../core/units.ts";
import { curvesOf } from "../../web/job/curves.ts";

it("numbers an attempt's GPUs as the job does, whichever of them was sampled first", () => {
  const gpu = (id, meanPercent) => ({ id, meanPercent, percent: [meanPercent], memoryBytes: [GiB], totalBytes: GiB });
  const usage = {
    stepSeconds: 1,
    peak: { memoryBytes: GiB, diskBytes: 0 },
    memoryBytes: [GiB],
    cpus: [1],
    diskBytes: [0],
    gpus: [gpu("GPU-bb", 90), gpu("GPU-aa", 10)],
  };
  const reserved = { cpus: 1, memoryBytes: GiB, gpus: ["GPU-aa", "GPU-bb"] };
  const curves = curvesOf({ usage, reserved, startedAt: "2026-01-01T00:00:00Z", timeline: [] });
  expect(Object.fromEntries(curves.map(({ title, caption }) => [title, caption]))).toMatchObject({
    "GPU 0 use": "10% busy on average",
    "GPU 1 use": "90% busy on average",
  });
});

it.each([
  ["ended before they were measured", 1, ["Memory"]],
  ["ran long enough, and used none", 3, ["Memory", "CPU", "Disk"]],
])("plots CPU and disk only where a zero is true, for a job that %s", (_, seconds, titles) => {
  const zeros = Array(seconds).fill(0);
  const peak = { memoryBytes: GiB, cpus: 0, diskBytes: 0 };
  const curves = curvesOf({
    usage: { stepSeconds: 1, peak, memoryBytes: zeros, cpus: zeros, diskBytes: zeros },
    reserved: { cpus: 1, memoryBytes: GiB, gpus: [] },
    startedAt: "2026-01-01T00:00:00Z",
    timeline: [],
    verdict: { reason: "completed" },
  });
  expect(curves.map(({ title }) => title)).toEqual(titles);
});
