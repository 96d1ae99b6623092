// The host record: what a host has, what is reserved on it, and whether it takes work.
import * as z from "zod";
import { instance } from "../capacity/instance.ts";
import { type Room, room } from "../job/job.ts";
import { type Health, health } from "../protocol/protocol.ts";
import { GiB, MiB } from "../units.ts";
import { ANYTHING_GOES, type Rules, rules } from "./rules.ts";
import { type SshAccess, sshAccess } from "./ssh.ts";

export const LOCAL_FLEET = "local";

/**
 * Where a call to a host failed: on the `network`; at the `login`, for its key or ours; in the `command` that reaches
 * the shim; or at this end, as when it is `ours` that has no network.
 */
export const dialFault = z.enum(["network", "login", "command", "ours"]);
export type DialFault = z.infer<typeof dialFault>;

/** What each owner and each team holds is added up from these, so no counter can drift. */
const reservation = room.extend({
  owner: z.string().optional(),
  team: z.string().optional(),
  isNode: z.boolean().optional(),
});
export type Reservation = z.infer<typeof reservation>;

export const host = z.object({
  format: z.literal(1),
  /** Every write is conditional on it, so two reservations cannot both take the last room. */
  revision: z.number(),
  name: z.string(),
  fleet: z.string(),
  /** Present if Berth launched it. */
  instance: instance.optional(),
  /** Absent for the local host. An instance's hostname is `pending` until EC2 gives it an address. */
  ssh: sshAccess.optional(),
  enrolment: z
    .object({
      /** The build of the shim that it has. */
      installed: z.string().optional(),
      /** The host's fleet has been applied, and the enrolment has no result yet. */
      requested: z.boolean(),
      /** The end of the pause after a failure. */
      notBefore: z.number(),
      /** Somebody is installing or uninstalling until then. */
      leasedUntil: z.number(),
      error: z.string().optional(),
      /** The error arose at Berth's own end, and so says nothing about the host. Format 1 did not store it. */
      isErrorOurs: z.boolean().optional(),
      /** New settings for a host that works. They replace `ssh` only once they have worked too. */
      pending: sshAccess.optional(),
    })
    .optional(),
  /** What its fleet allows jobs to do. */
  rules: rules.optional(),
  /** The dollars for one of its hours, if it is an SSH host whose fleet states that. */
  price: z.number().optional(),
  /** Where the other nodes of a job reach it, if its fleet says: an address, or a network in which it has one. */
  clusterAddress: z.string().optional(),
  /** Attach keys may be in the host's authorized_keys files, and will have expired by then. */
  guestsUntil: z.number().optional(),
  /** `remove` lets its jobs finish first. `evict` does not. */
  intent: z.enum(["serve", "drain", "remove", "evict"]),
  /** Why it has been drained, in the admin's words. */
  drainReason: z.string().optional(),
  /** What the shim last said. Absent until it has answered once. */
  health: health.optional(),
  /** When the shim last said that the host has a problem, or is waiting for its engine. Format 1 did not store it. */
  problemSeenAt: z.number().optional(),
  /** Present while the shim does not answer. */
  silence: z
    .object({
      failedDials: z.number(),
      countedAt: z.number(),
      fault: dialFault,
      message: z.string(),
      /** When the first of these dials failed. Format 1 did not store it. */
      since: z.number().optional(),
      /** When Berth last took up these dials again after a break. */
      resumedAt: z.number().optional(),
      /** How many such breaks there have been. */
      breaks: z.number().optional(),
      /** When its shim last rang the doorbell. */
      rangAt: z.number().optional(),
      /** Much of its fleet went silent with it. */
      isShared: z.boolean().optional(),
    })
    .optional(),
  /** By attempt id. */
  reservations: z.record(z.string(), reservation),
});
export type Host = z.infer<typeof host>;

export const newHost = (name: string, fleet: string): Host => ({
  format: 1,
  revision: 0,
  name,
  fleet,
  intent: "serve",
  reservations: {},
});

const DEFAULT_RULES = rules.parse({});

export const rulesOf = (record: Host): Rules =>
  record.fleet === LOCAL_FLEET ? ANYTHING_GOES : (record.rules ?? DEFAULT_RULES);

/** Memory that stays with the kernel, the engine, sshd and the shim. */
const systemMemory = (total: number) => Math.min(Math.max(256 * MiB, total * 0.05), 4 * GiB);

/** What the host could give to jobs if it had none. */
export function capacityOf({ cpus, memoryBytes, disk, evictableBytes, reservedBytesWritten, gpus }: Health): Room {
  return {
    cpus,
    memoryBytes: Math.max(0, Math.floor((memoryBytes - systemMemory(memoryBytes)) / MiB) * MiB),
    diskBytes: disk.freeBytes + evictableBytes + (reservedBytesWritten ?? 0),
    gpus: gpus.map(({ id }) => id),
  };
}

export function minus(from: Room, taken: Room): Room {
  return {
    // In thousandths, so that ten tenths of a CPU make exactly one.
    cpus: Math.max(0, Math.round((from.cpus - taken.cpus) * 1000) / 1000),
    memoryBytes: Math.max(0, from.memoryBytes - taken.memoryBytes),
    diskBytes: Math.max(0, from.diskBytes - taken.diskBytes),
    gpus: from.gpus.filter((id) => !taken.gpus.includes(id)),
  };
}

export const holds = (space: Room, need: Room): boolean =>
  need.cpus <= space.cpus &&
  need.memoryBytes <= space.memoryBytes &&
  need.diskBytes <= space.diskBytes &&
  need.gpus.every((id) => space.gpus.includes(id));

export const freeRoom = (record: Host, facts: Health): Room =>
  Object.values(record.reservations).reduce(minus, capacityOf(facts));

export const isIdle = (record: Host): boolean => Object.keys(record.reservations).length === 0;

/** The node of a job on several shares its host's network and its ports, so a host takes only one at a time. */
export const hasNode = (record: Host): boolean => Object.values(record.reservations).some(({ isNode }) => isNode);

export const isLeaving = ({ intent }: Host): boolean => intent === "remove" || intent === "evict";

export const isBooting = ({ instance }: Host): boolean => !!instance && instance.readyAt === undefined;

/** Why the host takes no work, if it takes none. */
export function outOfService(record: Host): string | undefined {
  if (record.intent === "drain") return `it has been drained${record.drainReason ? ` (${record.drainReason})` : ""}`;
  if (record.intent !== "serve") return "it is being removed";
  if (isBooting(record)) return "it is booting";
  if (record.enrolment?.requested) return "it is being enrolled";
  if (record.silence) return `it does not answer (${record.silence.message})`;
  if (!record.health) return record.enrolment?.error ?? "it has not reported yet";
  return record.health.problem?.message;
}

/** The host with `need` reserved for the attempt, or nothing if it cannot be. */
export function withReservation(record: Host, attemptId: string, need: Reservation): Host | undefined {
  if (attemptId in record.reservations) return record;
  if (need.isNode && hasNode(record)) return undefined;
  if (!record.health || outOfService(record) || !holds(freeRoom(record, record.health), need)) return undefined;
  return {
    ...withInstance(record, { idleSince: undefined }),
    reservations: { ...record.reservations, [attemptId]: need },
  };
}

export function withoutReservations(record: Host, attemptIds: string[], now: number): Host {
  const kept = Object.entries(record.reservations).filter(([id]) => !attemptIds.includes(id));
  const isEmptied = kept.length === 0 && !isIdle(record);
  return { ...(isEmptied ? withInstance(record, { idleSince: now }) : record), reservations: Object.fromEntries(kept) };
}

export const withInstance = (record: Host, change: Partial<Host["instance"]>): Host =>
  record.instance ? { ...record, instance: { ...record.instance, ...change } } : record;

export const withEnrolment = (record: Host, change: Partial<Host["enrolment"]>): Host => ({
  ...record,
  enrolment: record.enrolment && { ...record.enrolment, ...change },
});

export const hasPinnedKeys = ({ ssh }: Host): boolean => !!ssh?.hops.every(({ hostKeys }) => hostKeys.length > 0);

/** The settings that were last applied, whether or not they have worked yet. */
export const latestAccess = (record: Host): SshAccess | undefined => record.enrolment?.pending ?? record.ssh;

/** Equal for two records that reach one engine through one sshd, as when a machine is listed under two names. */
export function machineOf({ name, ssh, health }: Host): string {
  const last = ssh?.hops.at(-1);
  return last && health ? JSON.stringify([last.port, last.hostKeys, health.bootId, health.disk.path]) : name;
}
