// How much room a job takes on a given host.

import { capacityOf } from "../host/host.ts";
import type { Job, Room } from "../job/job.ts";
import { inputLimits, recordLimits } from "../limits.ts";
import type { Gpu, Health } from "../protocol/protocol.ts";
import type { GpuRequest, Resources } from "../spec/resources.ts";
import type { Range } from "../spec/values.ts";
import { alternativesInWords, counted, formatSize, joinedWithAnd, MiB } from "../units.ts";
import { isGpuNamed } from "./gpu-names.ts";

/** What the job asks for now: growth replaces the sizes in its file. */
export function requestOf({ spec: { resources }, grown }: Job): Resources {
  const { memoryBytes, diskBytes } = grown;
  const limit = resources.diskBytes.max;
  return {
    ...resources,
    ...(memoryBytes && { memoryBytes: { min: memoryBytes, max: memoryBytes } }),
    ...(diskBytes && { diskBytes: { min: diskBytes, max: limit && Math.max(limit, diskBytes) } }),
  };
}

const clamped = (value: number, { min = 0, max = Number.POSITIVE_INFINITY }: Range) =>
  Math.max(min, Math.min(max, value));

/** A "24 GB" card reports as little as 22.3 GiB, since its maker counts in decimal and ECC takes a share. */
const GPU_MEMORY_SLACK = 0.92;

function suits({ name, memoryBytes }: Gpu, { names, memoryBytes: wanted }: GpuRequest): boolean {
  const named = names.length === 0 || names.some((model) => isGpuNamed(name, model));
  const { min = 0, max = Number.POSITIVE_INFINITY } = wanted;
  return named && memoryBytes >= min * GPU_MEMORY_SLACK && memoryBytes * GPU_MEMORY_SLACK <= max;
}

/** The room that `request` needs on this host, with `freeGpus` first. Nothing if the host is of the wrong kind. */
export function needOn(request: Resources, host: Health, freeGpus: string[]): Room | undefined {
  const { gpu } = request;
  const cards = host.gpus.filter((card) => gpu && suits(card, gpu));
  const each = Math.min(...cards.map(({ memoryBytes }) => memoryBytes));
  const wanted = Math.max(gpu?.count.min ?? 0, Math.ceil(((gpu?.totalMemoryBytes ?? 0) * GPU_MEMORY_SLACK) / each));
  const suitable = cards.map(({ id }) => id);
  if ((request.arch ?? host.arch) !== host.arch || Math.min(suitable.length, gpu?.count.max ?? wanted) < wanted)
    return undefined;

  const isFree = (id: string) => Number(freeGpus.includes(id));
  const gpus = suitable.toSorted((a, b) => isFree(b) - isFree(a)).slice(0, wanted);

  const gpuShare = wanted / Math.max(1, host.gpus.length);
  const unstatedCpus = gpu ? Math.floor(host.cpus * gpuShare * 1000) / 1000 : 1;
  // Counting a job as at least this much limits the jobs on a host, with no measure of room besides the usual ones.
  const leastCpus = host.cpus / recordLimits.jobsOnHost;
  const cpus = Math.max(request.cpus.min || clamped(unstatedCpus, request.cpus), leastCpus);
  const share = Math.min(1, gpu ? gpuShare : cpus / host.cpus);
  const fairMemory = Math.floor((capacityOf(host).memoryBytes * share) / MiB) * MiB;
  const memoryBytes = Math.max(clamped(fairMemory, request.memoryBytes), inputLimits.minMemoryBytes);
  return { cpus, memoryBytes, diskBytes: request.diskBytes.min ?? 0, gpus };
}

export function describeRequest({ cpus, arch, memoryBytes, diskBytes, gpu }: Resources): string {
  const model = gpu?.names.length ? ` (${alternativesInWords(gpu.names)})` : "";
  const each = gpu?.memoryBytes.min ? ` of ${formatSize(gpu.memoryBytes.min)}` : "";
  return listed([
    counted(cpus.min || clamped(1, cpus), arch ? `${arch} CPU` : "CPU"),
    memoryBytes.min ? `${formatSize(memoryBytes.min)} of memory` : "",
    diskBytes.min ? `${formatSize(diskBytes.min)} of disk` : "",
    gpu ? counted(gpu.count.min ?? 1, "GPU") + each + model : "",
    gpu?.totalMemoryBytes ? `${formatSize(gpu.totalMemoryBytes)} of GPU memory in all` : "",
  ]);
}

/** Describes `room`, leaving out the disk and the GPUs unless `request` asks for them. */
export function describeRoom(room: Room, request: Resources): string {
  return listed([
    counted(room.cpus, "CPU"),
    `${formatSize(room.memoryBytes)} of memory`,
    request.diskBytes.min ? `${formatSize(room.diskBytes)} of disk` : "",
    request.gpu ? counted(room.gpus.length, "GPU") : "",
  ]);
}

/** Sizes are rounded, so a room that is only a little too small would be described just as the request is. */
export function describeHiddenLack(room: Room, need: Pick<Room, "memoryBytes" | "diskBytes">): string | undefined {
  const lacks = [
    { noun: "memory", had: room.memoryBytes, wanted: need.memoryBytes },
    { noun: "disk", had: room.diskBytes, wanted: need.diskBytes },
  ]
    .filter(({ had, wanted }) => had < wanted && formatSize(had) === formatSize(wanted))
    .map(({ noun, had, wanted }) => `${formatSize(wanted - had)} too little ${noun}`);
  return lacks.length > 0 ? `That is ${listed(lacks)}.` : undefined;
}

const listed = (items: string[]) => joinedWithAnd(items.filter(Boolean));
