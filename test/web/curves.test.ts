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
