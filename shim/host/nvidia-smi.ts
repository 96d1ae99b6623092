// Asks nvidia-smi for the host's cards.
import type { Gpu } from "../../core/protocol/protocol.ts";
import { MiB } from "../../core/units.ts";
import { runProgram } from "./programs.ts";

/** A card that is split with MIG does not say how busy it is. */
export interface GpuReading extends Gpu {
  percent?: number;
  usedBytes?: number;
}

export interface GpuLook {
  cards: GpuReading[];
  /** Why there are no cards, if the host has nvidia-smi and it failed. */
  failure?: string;
}

const QUERY = ["--query-gpu=uuid,name,memory.total,utilization.gpu,memory.used", "--format=csv,noheader,nounits"];

/** When one card has fallen off its bus, nvidia-smi fails. Any cards that it has listed all the same still count. */
export async function findGpus(): Promise<GpuLook> {
  const { stdout = "", failure } = (await runProgram("nvidia-smi", ...QUERY)) ?? {};
  const cards = readGpus(stdout);
  return cards.length > 0 ? { cards } : { cards, failure };
}

export function readGpus(csv: string): GpuReading[] {
  return csv.split("\n").flatMap((line) => {
    const [id, name, ...figures] = line.split(",").map((cell) => cell.trim());
    // A figure that the card does not have is a word, such as [N/A].
    const [total = 0, percent, used] = figures.map((cell) => (/^\d+$/.test(cell) ? Number(cell) : undefined));
    const usedBytes = used === undefined ? undefined : used * MiB;
    return id?.startsWith("GPU-") && name ? [{ id, name, memoryBytes: total * MiB, percent, usedBytes }] : [];
  });
}
