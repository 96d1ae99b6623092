// Facts about the machine itself.

import { arch, availableParallelism, networkInterfaces, totalmem } from "node:os";
import type { Health } from "../../core/protocol/protocol.ts";
import { KiB } from "../../core/units.ts";
import { counter, readIfThere } from "./files.ts";
import { findGpus } from "./nvidia-smi.ts";
import { outputOf } from "./programs.ts";

export type Machine = Pick<Health, "bootId" | "arch" | "cpus" | "memoryBytes" | "gpus" | "addresses">;

export async function describeMachine(): Promise<Machine> {
  const bootId =
    readIfThere("/proc/sys/kernel/random/boot_id") ?? (await outputOf("sysctl", "-n", "kern.bootsessionuuid"));
  return {
    bootId: bootId?.trim() ?? "",
    arch: arch().startsWith("arm") ? "arm" : "x86",
    cpus: availableParallelism(),
    memoryBytes: Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY),
    gpus: (await findGpus()).cards,
    addresses: ownAddresses(),
  };
}

/** Every host has the same addresses on these, and no other host can reach them. */
const PRIVATE_BRIDGES = /^(docker|br-|veth|virbr|lxdbr|cni|podman)/;
const MOST_ADDRESSES = 16;

const ownAddresses = (): string[] =>
  Object.entries(networkInterfaces())
    .flatMap(([name, addresses = []]) => (PRIVATE_BRIDGES.test(name) ? [] : addresses))
    .flatMap(({ family, internal, cidr }) => (family === "IPv4" && !internal && cidr) || [])
    .slice(0, MOST_ADDRESSES);

/** The memory that could be used without swapping. Where that is not known, no limit. */
export const availableMemory = (): number =>
  (counter(readIfThere("/proc/meminfo"), "MemAvailable") ?? Number.POSITIVE_INFINITY) * KiB;
