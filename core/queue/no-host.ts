// What a job is told when no host in service can take it.
import { capacityOf, type Host, isIdle } from "../host/host.ts";
import { failsAtOurEnd, isKnownToBeOutOfService, isNewlyDialled } from "../host/recent-fault.ts";
import { forbidden, type Rules } from "../host/rules.ts";
import type { Job } from "../job/job.ts";
import { recordLimits, timeouts } from "../limits.ts";
import { whyContainer } from "../spec/job-spec.ts";
import { alternativesInWords, formatDuration, shortName } from "../units.ts";
import { sentences } from "../verdict/case.ts";
import { outgrewMemoryLimit, type Verdict, verdictOf } from "../verdict/verdict.ts";
import { type Decision, isInSecondWait } from "./decision.ts";
import { whyUnavailable } from "./host-room.ts";
import { describeHiddenLack, describeRequest, describeRoom, requestOf } from "./sizing.ts";

/** `hosts` could run the job, but are all out of service. */
export function awaitService(job: Job, hosts: Host[], now: number): Decision {
  const named = hosts.slice(0, 3).map((host) => `${host.name} is out of service: ${whyUnavailable(host, job)}`);
  const why = `${named.join("; ")}${hosts.length > named.length ? `; and ${hosts.length - named.length} more` : ""}`;
  const waited = job.waiting?.reason === "out_of_service" ? now - job.waitingSince : 0;
  const isKnown = hosts.every((host) => isKnownToBeOutOfService(host, now));

  const disk = hosts[0]?.health?.disk;
  const stuckFull = hosts.every((host) => isIdle(host) && !host.silence && host.health?.problem?.kind === "disk");
  if (disk && stuckFull && isKnown && waited >= timeouts.fullDiskMs) {
    const isOutOfInodes = disk.totalInodes > 0 && disk.freeInodes / disk.totalInodes < disk.freeBytes / disk.totalBytes;
    const verdict = verdictOf(
      "disk_full",
      "schedule",
      `The job never started, because the disk was already full. ${why}.`,
      {
        hint: "Free some space on the host. It will then take jobs again by itself.",
        evidence: { ...disk, resource: isOutOfInodes ? "inodes" : "bytes", filledBy: "other" },
      },
    );
    return { kind: "refuse", verdict };
  }
  // The job's hour may have passed while Berth was down, or had no network. Its wait then starts again, but only once.
  const isInDoubt = !isKnown || hosts.some((host) => failsAtOurEnd(host) || isNewlyDialled(host, now));
  const startsAgain = !isInSecondWait(job) && isInDoubt && waited >= timeouts.outOfServiceMs;
  if (!startsAgain && waited >= (isKnown ? timeouts.outOfServiceMs : timeouts.ownTroubleMs)) {
    return { kind: "refuse", verdict: noHostCame(job, waited, why, hintAbout(hosts, isKnown)) };
  }
  return {
    kind: "wait",
    waiting: { reason: "out_of_service", message: `Waiting for a host. ${why}.` },
    ...((startsAgain || isInSecondWait(job)) && { isSecondWait: true }),
  };
}

function noHostCame(job: Job, waitedMs: number, why: string, hint: string): Verdict {
  const message = sentences(
    `No host that could run the job came into service in ${formatDuration(waitedMs)}.`,
    isInSecondWait(job) &&
      "That leaves out an earlier wait, at whose end Berth was not yet sure that the hosts were at fault.",
    `${why}.`,
  );
  return verdictOf("no_capacity", "schedule", message, { hint, evidence: { waitedMs } });
}

function hintAbout(hosts: Host[], isKnown: boolean): string {
  if (!isKnown)
    return "Berth could not check every host, so one may be well. Look for the cause in the control plane's log, and submit the job again.";
  if (hosts.some(failsAtOurEnd))
    return "A check failed at Berth's own end, so the host may be well. Check its name and its key in the fleet's file, and the control plane's network. Then submit the job again.";
  return "Fix the host or add another, and submit the job again.";
}

/** No fleet that the job may use allows all that it asks for. `fleet` is one of them. */
export function notAllowed({ spec }: Job, fleet: string, rules: Rules): Verdict {
  const { what, remedy } = forbidden(spec, rules) ?? {};
  return verdictOf("unschedulable", "schedule", `The job asks for ${what}, which the fleet ${fleet} does not allow.`, {
    hint: `That would give the job access to the host itself. To allow it, add this to the fleet's file: ${remedy}`,
    evidence: { fleet, forbidden: what },
  });
}

/** `hosts` are all that the job may use, and none of them could ever take it. */
export const unschedulableVerdict = (job: Job, hosts: Host[]): Verdict => asOutgrown(job, unschedulable(job, hosts));

export function asOutgrown(job: Job, verdict: Verdict): Verdict {
  const last = job.attempts.at(-1)?.verdict;
  const outgrown = last && (outgrewMemoryLimit(last) || last.reason === "disk_full");
  // What the job ran out of is still the reason that it failed.
  // For a rank, the job's own verdict says this, with the rank that it was.
  if (!last || !outgrown || (job.spec.cluster && last.evidence.rank === undefined)) return verdict;
  return {
    ...last,
    message: `${last.message} Berth could not retry it with a larger size. ${verdict.message}`,
    hint: "Add a larger host.",
  };
}

function unschedulable(job: Job, hosts: Host[]): Verdict {
  const refuse = (message: string, hint: string, evidence: Verdict["evidence"] = {}) =>
    verdictOf("unschedulable", "schedule", message, { hint, evidence });
  const { fleets } = job.spec;
  const why = whyContainer(job.spec);
  const known = hosts.flatMap(({ name, health }) => (health ? [{ name, health, ...capacityOf(health) }] : []));
  const able = known.filter(({ health }) => !why || health.runtimes.includes("docker"));
  const request = requestOf(job);
  const [largest] = able.toSorted(
    (a, b) => (request.gpu ? b.gpus.length - a.gpus.length : 0) || b.memoryBytes - a.memoryBytes || b.cpus - a.cpus,
  );

  if (known[0] && !largest) {
    const { name, health } = known[0];
    const message = `The job ${why}, and ${name} has no Docker engine: ${health.engineProblem}.`;
    return refuse(
      message,
      `Start Docker, or point DOCKER_HOST at a running engine, and submit the job again.${why?.includes("files") ? " Or give each entry of files and repos a relative destination, as in ../train.py:train.py." : ""}`,
    );
  }
  if (!largest) {
    const message =
      fleets.length > 0 ? `No fleet named ${alternativesInWords(fleets)} has a host.` : "No fleet has a host.";
    const hint = job.spec.teamDefaults?.includes("fleets")
      ? `Those are the fleets that the team ${job.team} may use. Ask an admin to check them.`
      : "Name a fleet that has hosts, or add one.";
    return refuse(message, hint, { fleets: fleets.slice(0, recordLimits.namedFleets).map(shortName) });
  }
  const models = [...new Set(largest.health.gpus.map(({ name }) => name))];
  const kind = [request.arch && largest.health.arch, request.gpu && models.join(", ")].filter(Boolean).join("; ");
  const has = describeRoom(largest, request) + (kind && ` (${kind})`);
  const sizes = { memoryBytes: request.memoryBytes.min ?? 0, diskBytes: request.diskBytes.min ?? 0 };
  const hintForRequest = () => {
    if (request.arch && able.every(({ health }) => health.arch !== request.arch))
      return `No host is ${request.arch}: change resources.cpu, or add one that is.`;
    if (request.gpu && request.gpu.count.min !== 0 && largest.gpus.length === 0) return hintAboutNoGpu(hosts);
    const gpuSizes = able.flatMap(({ health }) => health.gpus.map(({ memoryBytes }) => memoryBytes));
    const isSizeTooLarge =
      sizes.memoryBytes > largest.memoryBytes ||
      sizes.diskBytes > largest.diskBytes ||
      (request.gpu?.memoryBytes?.min ?? 0) > gpuSizes.reduce((most, size) => Math.max(most, size), 0) ||
      (request.gpu?.totalMemoryBytes ?? 0) > gpuSizes.reduce((sum, size) => sum + size, 0);
    return `Ask for less in resources${isSizeTooLarge ? " (a size with no unit is in GB)" : ""}, or add a larger host.`;
  };
  return refuse(
    sentences(
      `No host could ever fit the job. It asks for ${describeRequest(request)}; the largest, ${largest.name}, has ${has} for jobs.`,
      describeHiddenLack(largest, sizes),
    ),
    hintForRequest(),
    {
      requestedCpus: request.cpus.min,
      requestedMemoryBytes: request.memoryBytes.min,
      requestedDiskBytes: request.diskBytes.min,
      requestedGpus: request.gpu?.count.min,
      largestHost: largest.name,
      largestCpus: largest.cpus,
      largestMemoryBytes: largest.memoryBytes,
      largestDiskBytes: largest.diskBytes,
      largestGpus: largest.gpus.length,
    },
  );
}

/** None of the hosts that could run the job has a GPU. Another host may have one, and be unable to run the job. */
function hintAboutNoGpu(hosts: Host[]): string {
  const withGpus = hosts.find(({ health }) => health && health.gpus.length > 0);
  if (withGpus)
    return `${withGpus.name} has a GPU, but no Docker engine. If it is large enough for the job, start Docker there.`;
  const unchecked = hosts.find(({ health }) => !health);
  return unchecked
    ? `No host that Berth has checked has a GPU. It has never been able to check ${unchecked.name}: see berth fleet ls.`
    : "No host that the job may use has a GPU: leave out resources.gpu, or add a host that has one.";
}
