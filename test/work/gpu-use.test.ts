// The real shim reads a stand-in for nvidia-smi, which prints a file that the test or the job changes. Before that, the
// stand-in runs the commands in another file, which can make it fail or hang.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { MiB } from "../../core/units.ts";
import { readGpus } from "../../shim/host/nvidia-smi.ts";
import { Berth } from "../support/berth.ts";

const card = (id, percent, usedMiB) => `GPU-${id}, NVIDIA L4, 23034, ${percent}, ${usedMiB}\n`;

async function hostWith(...cards) {
  const berth = new Berth();
  const file = join(berth.folder, berth.file(cards.join(""), "cards.csv"));
  const faultFile = join(berth.folder, berth.file("", "fault.sh"));
  mkdirSync(berth.bin);
  writeFileSync(join(berth.bin, "nvidia-smi"), `#!/bin/sh\n. '${faultFile}'\ncat '${file}'\n`, { mode: 0o755 });
  onTestFinished(() => berth.stop());
  /** Runs a job on these cards that does `last` once they have been sampled. */
  const runUntilSampled = async (gpu, last) => {
    const go = join(berth.folder, "go");
    const commands = [`until [ -e '${go}' ]; do sleep 0.1; done`, last];
    const id = await berth.submit({ resources: { gpu }, commands });
    await berth.when(id, ({ attempts }) => attempts[0]?.usage.gpus);
    writeFileSync(go, "");
    return berth.final(id);
  };
  /** The command with which a job gives nvidia-smi a fault. */
  const causing = (fault) => `cp '${join(berth.folder, berth.file(fault))}' '${faultFile}'`;
  const host = async () => (await berth.json("fleet", "ls"))[0].hosts[0];
  return { berth: await berth.start(), file, runUntilSampled, causing, host };
}

it("reads each card that answers, and takes a figure that a card lacks for unknown", () => {
  const printed = `Unable to determine the device handle for GPU 0000:0B:00.0: Unknown Error\r\nGPU-aa, NVIDIA A100, 40960, [N/A], [Insufficient Permissions]\r\n`;
  expect(readGpus(printed + card("bb", 7, 100))).toEqual([
    { id: "GPU-aa", name: "NVIDIA A100", memoryBytes: 40960 * MiB, percent: undefined, usedBytes: undefined },
    { id: "GPU-bb", name: "NVIDIA L4", memoryBytes: 23034 * MiB, percent: 7, usedBytes: 100 * MiB },
  ]);
});

it("shows the use of a job's own card in its status, and the idle part in usage", async () => {
  const { berth, runUntilSampled } = await hostWith(card("aa", 25, 2048), card("bb", 99, 23000));
  const { id, attempts, verdict } = await runUntilSampled(1, "exit 3");
  expect(attempts[0].usage.gpus).toMatchObject([{ id: "GPU-aa", meanPercent: 25, totalBytes: 23034 * MiB }]);
  expect(verdict.message).not.toContain("GPU");
  expect((await berth.cli("status", id)).stdout).toMatch(/GPU 0 +25% busy on average, peak 2 GiB of 22.5 GiB/);
  const idleShare = async () => (await berth.json("usage")).map((row) => (row.gpuIdleHours / row.gpuHours).toFixed(2));
  await expect.poll(idleShare).toEqual(["0.75"]);
});

it("says that a job failed with its card's memory full", async () => {
  const { runUntilSampled } = await hostWith(card("aa", 100, 22900));
  expect((await runUntilSampled(1, "exit 1")).verdict).toMatchObject({
    reason: "exit_nonzero",
    message: expect.stringContaining("The memory of its GPU 0 was full, with 22.4 GiB of 22.5 GiB in use."),
    evidence: { fullGpu: "GPU-aa" },
  });
});

it("names a card that went under a job, and after a restart gives out only the other, and still says why", async () => {
  const { berth, file, runUntilSampled, host } = await hostWith(card("aa", 50, 1), card("bb", 50, 1));
  const { verdict } = await runUntilSampled(2, `printf '${card("bb", 0, 1)}' > '${file}'; exit 1`);
  expect(verdict.message).toContain("Its GPU 0, GPU-aa, had disappeared from the host");
  await expect
    .poll(async () => (await host()).reason)
    .toBe("nvidia-smi shows 1 of its 2 GPUs, and not NVIDIA L4 (GPU-aa)");

  await berth.stop();
  expect((await berth.run({ resources: { gpu: 1 }, commands: "echo $CUDA_VISIBLE_DEVICES" })).stdout).toBe("GPU-bb\n");
  expect(JSON.stringify(await host())).toContain("The host has lost NVIDIA L4 (GPU-aa), and has 1 GPU left.");
});

it("ends a failed job though nvidia-smi hangs and ignores signals", async () => {
  const { berth, runUntilSampled, causing, host } = await hostWith(card("aa", 50, 1));
  const freed = join(berth.folder, "freed");
  onTestFinished(() => writeFileSync(freed, ""));
  const hang = `trap '' TERM; until [ -e '${freed}' ]; do sleep 0.2; done`;
  const { verdict } = await runUntilSampled(1, `${causing(hang)}; exit 1`);
  expect(verdict.message).toContain("When it ended, nvidia-smi did not answer within 10 s, so");
  await expect.poll(async () => (await host()).reason).toBe("nvidia-smi did not answer within 10 s");
});

const MISMATCH = "Failed to initialize NVML: Driver/library version mismatch";
const mismatch = `printf '${MISMATCH}\\nNVML library version: 580.95\\n'; exit 18`;

it("quotes a failing nvidia-smi in the verdict and for the host, also after a restart", async () => {
  const { berth, runUntilSampled, causing, host } = await hostWith(card("aa", 50, 1));
  const failure = `nvidia-smi failed with "${MISMATCH}"`;
  expect((await runUntilSampled(1, `${causing(mismatch)}; exit 1`)).verdict.message).toContain(failure);
  await expect.poll(async () => (await host()).reason).toBe(failure);
  await berth.stop();
  await expect
    .poll(async () => (await berth.cli("doctor")).stdout)
    .toContain(`no GPU on the host, because ${failure}.`);
  expect(JSON.stringify(await host())).toContain("The host has lost NVIDIA L4 (GPU-aa)");
});

it.each([
  ["CUDA out of memory", "CUDA ran out of memory"],
  ["MemoryError", "asked for memory and was refused"],
])("believes a job that says %s before a driver that was upgraded under it", async (said, note) => {
  const { runUntilSampled, causing } = await hostWith(card("aa", 50, 1));
  expect((await runUntilSampled(1, `${causing(mismatch)}; echo ${said}; exit 1`)).verdict.message).toContain(note);
});

it("does not blame a job's card when nvidia-smi lists it and then fails on another", async () => {
  const { runUntilSampled, causing, host } = await hostWith(card("aa", 50, 1), card("bb", 50, 1));
  const fault = `printf '${card("aa", 0, 1)}Unable to determine the device handle for GPU1: Unknown Error'; exit 255`;
  expect((await runUntilSampled(1, `${causing(fault)}; exit 1`)).verdict.message).not.toContain("GPU");
  await expect.poll(async () => (await host()).reason).toContain("and not NVIDIA L4 (GPU-bb)");
});

it("says in check and in the verdict that Berth has NVIDIA cards only", async () => {
  const { berth } = await hostWith(card("aa", 0, 1));
  const job = (gpu) => ({ resources: { gpu }, commands: "true" });
  expect(await berth.cli("check", berth.file(job("MI300X:8")))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("MI300X is an AMD card, and Berth has NVIDIA cards only."),
  });
  expect((await berth.run(job("v5litepod-8"))).verdict).toMatchObject({
    reason: "unschedulable",
    message: "v5litepod-8 is a TPU, and Berth has NVIDIA cards only.",
  });
  expect(await berth.run(job("MI300X,L4"))).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("MI300X is an AMD"),
  });
});
