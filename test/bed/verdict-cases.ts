// Jobs that fail in known ways, on a disk of at most 300 MB and 8,000 inodes. Each row is a name, a job and its verdict.
import { expect } from "vitest";
import { busyboxBinary, layer, OTHER_ARCH } from "../support/images.ts";
import { refuse } from "../support/registry.ts";

const memory = (size) => ({ resources: { memory: size } });
const smallShm = { resources: { memory: "256MB", shm_size: "16MB" } };
const exited = (exitCode) => ({ reason: "exit_nonzero", exitCode });
const diskFull = (phase, resource) => ({ reason: "disk_full", phase, evidence: { resource } });
const filledByJob = (resource) => ({ reason: "disk_full", phase: "run", evidence: { resource, filledBy: "job" } });

/** The engine keeps images and files differently in each of its image stores, so these verdicts depend on the store. */
// biome-ignore format: a table
const diskAndImageCases = [
  ["fills the disk", { commands: ["cat /dev/zero > /tmp/fill"] }, filledByJob("bytes")],
  ["fills the disk in silence and cleans up", { commands: ["cat /dev/zero > /tmp/fill 2>/dev/null || true", "sleep 1", "rm /tmp/fill", "exit 1"] }, filledByJob("bytes")],
  ["fills the disk and cleans up at once", { commands: ["cat /dev/zero > /tmp/fill 2>/dev/null; rm /tmp/fill; exit 1"] }, diskFull("run", "bytes")],
  ["fills the disk as a user other than root", { user: "1000", commands: ["cat /dev/zero > /tmp/fill 2>/dev/null"] }, filledByJob("bytes")],
  ["fills the disk through its image's VOLUME", { image: "volume", commands: ["cat /dev/zero > /data/fill 2>/dev/null"] }, filledByJob("bytes")],
  ["fills the disk through a file that it has deleted", { commands: ["exec 3> /tmp/fill", "rm /tmp/fill", "cat /dev/zero >&3 2>/dev/null || sleep 1", "exit 1"] }, filledByJob("bytes")],
  ["makes a sparse file far over its disk limit", { commands: ["truncate -s 5G /tmp/sparse"], resources: { disk: "20MB" } }, { reason: "completed" }],
  ["fills the disk and still exits 0", { commands: ["cat /dev/zero > /tmp/fill || true"] }, { reason: "completed", message: expect.stringContaining("out of space") }],
  ["writes more than its disk limit", { commands: ["head -c 50000000 /dev/zero > /tmp/f", "sleep 60"], resources: { disk: "20MB" } }, { reason: "disk_full", evidence: { limitBytes: 20 * 2 ** 20 } }],
  ["uses up the inodes", { commands: ["cd /tmp", "seq 20000 | xargs touch 2>/dev/null"] }, filledByJob("inodes")],
  ["has an image too large for the disk", { image: "huge", commands: ["true"] }, diskFull("pull", "bytes")],
  ["has an image with too many files", { image: "crowded", commands: ["true"] }, diskFull("pull", "inodes")],
  ["has an image that does not exist", { image: "missing", commands: ["true"] }, { reason: "image_not_found", phase: "pull", message: expect.stringMatching(/manifest unknown|: not found/) }],
  ["has an image that it may not pull", { image: "private", commands: ["true"] }, { reason: "image_denied", phase: "pull" }],
  ["meets a rate limit that passes", { image: "flaky", commands: ["echo hi"] }, { reason: "completed" }],
  ["has an image listed for another platform", { image: "listed-elsewhere", commands: ["true"] }, { reason: "platform_mismatch" }],
  ["has an image built for another platform", { image: "built-elsewhere", commands: ["true"] }, { reason: "platform_mismatch" }],
];

// biome-ignore format: a table
const otherCases = [
  ["exits 0", { commands: ["echo hi"] }, { reason: "completed", exitCode: 0 }],
  ["exits 3", { commands: ["exit 3"] }, exited(3)],
  ["is itself killed for memory", { commands: ["exec tail /dev/zero"], ...memory("32MB") }, { reason: "oom_killed", phase: "run", exitCode: 137 }],
  ["loses a child for memory and exits 1", { commands: ["tail /dev/zero || exit 1"], ...memory("15MB") }, { reason: "oom_killed", exitCode: 1 }],
  ["loses a child for memory and exits 0", { commands: ["tail /dev/zero || true"], ...memory("32MB") }, { reason: "oom_killed", exitCode: 0 }],
  ["goes on past a child killed for memory", { commands: ["tail /dev/zero; exit 0"], ...memory("64MB") }, { reason: "oom_killed", exitCode: 0 }],
  ["loses a child for memory under on_oom: ignore", { commands: ["tail /dev/zero || true"], on_oom: "ignore", ...memory("32MB") }, { reason: "completed", evidence: { oomKills: 1 } }],
  ["exits 137", { commands: ["exit 137"] }, exited(137)],
  ["sends a child SIGKILL", { commands: ["sh -c 'kill -9 $$' || exit $?"] }, exited(137)],
  ["fills its memory with cached files and exits 137", { commands: ["head -c 100000000 /dev/zero > /tmp/f", "exit 137"], ...memory("32MB") }, { ...exited(137), message: expect.stringContaining("suspected") }],
  ["says that CUDA ran out of memory", { commands: ["echo 'RuntimeError: CUDA out of memory.' >&2", "exit 1"] }, { ...exited(1), hint: expect.stringContaining("GPU") }],
  ["fills /dev/shm and cleans up at once", { commands: ["cat /dev/zero > /dev/shm/fill || { rm /dev/shm/fill; exit 1; }"], ...smallShm }, { reason: "shm_full" }],
  ["only says that there is no space", { commands: ["echo 'write error: No space left on device' >&2", "exit 1"] }, exited(1)],
  ["writes to /dev/full", { commands: ["echo hi > /dev/full"] }, exited(1)],
  ["fills /dev/shm", { commands: ["cat /dev/zero > /dev/shm/fill 2>/dev/null || true", "sleep 1", "exit 1"], ...smallShm }, { reason: "shm_full" }],
  ["fills /dev/shm and exits at once", { commands: ["cat /dev/zero > /dev/shm/fill"], ...smallShm }, { reason: "shm_full" }],
  ["stays within the /dev/shm that it asked for", { commands: ["head -c 134217728 /dev/zero > /dev/shm/f"], resources: { memory: "512MB", shm_size: "256MB" } }, { reason: "completed" }],
  ["has commands and no shell", { image: "no-shell", commands: ["echo hi"] }, { reason: "start_failed", message: expect.stringContaining("need a shell") }],
  ["has an entrypoint that does not exist", { entrypoint: "/nowhere" }, { reason: "start_failed", phase: "create" }],
  ["has a user that does not exist", { user: "nobody-here", commands: ["true"] }, { reason: "start_failed", phase: "create" }],
  ["has a command that does not exist", { commands: ["no-such-command"] }, exited(127)],
  ["runs for too long", { commands: ["sleep 60"], max_duration: "2s" }, { reason: "timed_out" }],
  ["fits no host", { commands: ["true"], ...memory("100TB") }, { reason: "unschedulable", phase: "schedule" }],
];

export const verdictCases = [...otherCases, ...diskAndImageCases];

/** Adds the images that the cases name. */
export async function addCaseImages(registry) {
  const withBusybox = async (entries) => ({ layers: [registry.busybox, await layer(entries)] });
  let rateLimited = 0;
  registry.add("huge", await withBusybox([{ name: "zeros", zeroMegabytes: 400 }]));
  registry.add("crowded", await withBusybox(Array.from({ length: 10_000 }, (_, index) => ({ name: `f${index}` }))));
  registry.add("volume", { config: { Volumes: { "/data": {} } } });
  registry.add("private", {
    onManifest: (_, response) => refuse(response, 401, "UNAUTHORIZED", "authentication required"),
  });
  registry.add("flaky", {
    // A try is one request on containerd's image store, and two on overlay2.
    onManifest: (_, response) => ++rateLimited <= 4 && refuse(response, 429, "TOOMANYREQUESTS", "slow down"),
  });
  registry.add("listed-elsewhere", { listedAs: OTHER_ARCH });
  registry.add("built-elsewhere", { architecture: OTHER_ARCH });
  registry.add("no-shell", { layers: [await layer([{ name: "app/echo", content: busyboxBinary() }])] });
}
