// Facts about the machine that only a reboot changes.
import { execFile } from "node:child_process";
import { arch, availableParallelism, totalmem } from "node:os";
import { promisify } from "node:util";
import type { Gpu, Health } from "../../core/protocol.ts";
import { MiB, SECOND } from "../../core/units.ts";
import { readIfThere } from "./files.ts";

export type Machine = Pick<Health, "bootId" | "arch" | "cpus" | "memoryBytes" | "gpus">;

export async function describeMachine(): Promise<Machine> {
  const bootId =
    readIfThere("/proc/sys/kernel/random/boot_id") ?? (await outputOf("sysctl", "-n", "kern.bootsessionuuid"));
  return {
    bootId: bootId.trim(),
    arch: arch().startsWith("arm") ? "arm" : "x86",
    cpus: availableParallelism(),
    memoryBytes: Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY),
    gpus: gpusIn(await outputOf("nvidia-smi", "--query-gpu=uuid,name,memory.total", "--format=csv,noheader,nounits")),
  };
}

export function gpusIn(csv: string): Gpu[] {
  return csv.split("\n").flatMap((line) => {
    const [id, name, mebibytes] = line.split(",").map((cell) => cell.trim());
    return id?.startsWith("GPU-") && name ? [{ id, name, memoryBytes: (Number(mebibytes) || 0) * MiB }] : [];
  });
}

/** Nothing, where the program is missing or fails. */
function outputOf(program: string, ...args: string[]): Promise<string> {
  return promisify(execFile)(program, args, { timeout: 10 * SECOND }).then(
    ({ stdout }) => stdout,
    () => "",
  );
}
