// A fleet is the hosts that carry its name. This is how the API shows them.
import * as z from "zod";
import { capacityOf, type Host, isIdle, isLeaving, isLost, outOfService } from "./host.ts";
import { jobIdOf, room } from "./job.ts";
import { health } from "./protocol.ts";
import { routeOf } from "./ssh.ts";

const hostView = z.object({
  name: z.string(),
  address: z.string().nullable(),
  state: z.enum([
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
  /** False while its checks fail. */
  answers: z.boolean(),
  capacity: room.nullable(),
  reserved: room,
  jobs: z.array(z.string()),
  health: health.pick({ arch: true, bootId: true, disk: true, gpus: true, runtimes: true }).nullable(),
});
export type HostView = z.infer<typeof hostView>;

export interface FleetView {
  name: string;
  hosts: HostView[];
}

export function fleetsOf(hosts: Host[]): FleetView[] {
  const sorted = hosts.toSorted((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  const names = [...new Set(sorted.map(({ fleet }) => fleet))];
  return names.map((name) => ({ name, hosts: sorted.filter(({ fleet }) => fleet === name).map(viewOf) }));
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
    answers: !host.silence,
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

function reasonOf({ enrolment, silence, health }: Host): string | undefined {
  if (enrolment?.pending && enrolment.error)
    return `it keeps its old settings, since the new ones failed: ${enrolment.error}`;
  return silence?.message ?? enrolment?.error ?? health?.problem?.message;
}

function stateOf(host: Host): HostView["state"] {
  if (isLeaving(host)) return "removing";
  if (host.enrolment?.requested) return "enrolling";
  if (host.enrolment && !host.enrolment.installed) return "failed";
  if (host.silence) return isLost(host) ? "lost" : "unreachable";
  if (host.intent === "drain") return isIdle(host) ? "drained" : "draining";
  return outOfService(host) ? "unhealthy" : "ready";
}
