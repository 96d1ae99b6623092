// How the API shows fleets and their hosts.
import * as z from "zod";
import { type CloudFleet, cloudFleet } from "../capacity/fleet.ts";
import { instance } from "../capacity/instance.ts";
import { capacityOf, type Host, isBooting, isIdle, isLeaving, outOfService } from "../host/host.ts";
import { isLost } from "../host/silence.ts";
import { routeOf } from "../host/ssh.ts";
import { jobIdOf, room } from "../job/job.ts";
import { health, hostWarning } from "../protocol/protocol.ts";

const hostView = z.object({
  name: z.string(),
  address: z.string().nullable(),
  state: z.enum([
    "launching",
    "booting",
    "terminating",
    "enrolling",
    "failed",
    "ready",
    "unhealthy",
    "unreachable",
    "lost",
    "draining",
    "drained",
    "removing",
  ]),
  /** What is wrong with it, if anything is. */
  reason: z.string().nullable(),
  /** What its owner should put right, though it takes work meanwhile. */
  warnings: z.array(hostWarning).default([]),
  /** False while its checks fail. */
  answers: z.boolean(),
  instance: instance.pick({ id: true, type: true, market: true, zone: true, price: true }).nullable(),
  capacity: room.nullable(),
  reserved: room,
  jobs: z.array(z.string()),
  health: health.pick({ arch: true, bootId: true, disk: true, gpus: true, runtimes: true }).nullable(),
});
export type HostView = z.infer<typeof hostView>;

export const fleetView = z.object({
  name: z.string(),
  /** Null for a fleet of the user's own hosts. `problem` is why its last launch failed, if one did lately. */
  cloud: cloudFleet
    .pick({ nodes: true, resources: true, instance: true })
    .extend({ problem: z.string().nullable() })
    .nullable(),
  hosts: z.array(hostView),
});
export type FleetView = z.infer<typeof fleetView>;

export function fleetsOf(hosts: Host[], clouds: (CloudFleet & { problem?: string })[] = []): FleetView[] {
  const sorted = hosts.toSorted((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  const names = [...new Set([...sorted.map(({ fleet }) => fleet), ...clouds.map(({ name }) => name)])];
  return names.map((name) => {
    const found = clouds.find((fleet) => fleet.name === name);
    const cloud = found && {
      nodes: found.nodes,
      resources: found.resources,
      instance: found.instance,
      problem: found.problem ?? null,
    };
    return { name, cloud: cloud ?? null, hosts: sorted.filter(({ fleet }) => fleet === name).map(viewOf) };
  });
}

function viewOf(host: Host): HostView {
  const rooms = Object.values(host.reservations);
  const sum = (measure: "cpus" | "memoryBytes" | "diskBytes") =>
    Number(rooms.reduce((total, one) => total + one[measure], 0).toFixed(3));
  return hostView.parse({
    name: host.name,
    address: host.ssh ? routeOf(host.ssh.hops) : null,
    state: stateOf(host),
    reason: reasonOf(host) ?? null,
    warnings: host.health?.warnings ?? [],
    answers: !host.silence,
    instance: host.instance ?? null,
    capacity: host.health ? capacityOf(host.health) : null,
    reserved: {
      cpus: sum("cpus"),
      memoryBytes: sum("memoryBytes"),
      diskBytes: sum("diskBytes"),
      gpus: rooms.flatMap(({ gpus }) => gpus),
    },
    jobs: Object.keys(host.reservations).map(jobIdOf),
    health: host.health ?? null,
  });
}

function reasonOf({ enrolment, silence, health, instance }: Host): string | undefined {
  if (instance?.trouble) return instance.trouble.message;
  if (instance?.noticeAt !== undefined) return "EC2 is taking it back";
  if (enrolment?.pending && enrolment.error)
    return `it keeps its old settings, since the new ones failed: ${enrolment.error}`;
  return silence?.message ?? enrolment?.error ?? health?.problem?.message;
}

function stateOf(host: Host): HostView["state"] {
  if (isLeaving(host)) return host.instance && isIdle(host) ? "terminating" : "removing";
  if (isBooting(host)) return host.instance?.id ? "booting" : "launching";
  if (host.enrolment?.requested) return "enrolling";
  if (host.enrolment && !host.enrolment.installed) return "failed";
  if (host.silence) return isLost(host) ? "lost" : "unreachable";
  if (host.intent === "drain") return isIdle(host) ? "drained" : "draining";
  return outOfService(host) ? "unhealthy" : "ready";
}

/** The view of one fleet. It can be empty, since a fleet's last host can go while a request is served. */
export const fleetOf = (name: string, ...fleet: Parameters<typeof fleetsOf>): FleetView =>
  fleetsOf(...fleet)[0] ?? { name, cloud: null, hosts: [] };
