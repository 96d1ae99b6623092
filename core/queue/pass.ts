// What one dispatch pass decides, for the jobs at the front of each lane.
import type { Cloud } from "../capacity/offers.ts";
import { overdue, paced } from "../capacity/scale-in.ts";
import { type Launch, Scaler } from "../capacity/scaling.ts";
import type { Host } from "../host/host.ts";
import type { Job } from "../job/job.ts";
import { markPassedOver, Turns } from "./admission.ts";
import { type Decided, type Decision, despiteDefect } from "./decision.ts";
import { HostRooms } from "./host-room.ts";
import { place } from "./placement.ts";

export interface Pass {
  /** In the order of their turns. */
  decisions: Decided[];
  launches: Launch[];
  /** Instances to end, if they are still as they were read. */
  endings: Host[];
}

export function planPass(jobs: Job[], hosts: Host[], cloud: Cloud | undefined, now: number): Pass {
  const hostRooms = new HostRooms(hosts, jobs, cloud);
  const scaler = cloud && new Scaler(cloud, hosts, now);
  const decisions: Decided[] = [];

  // 1. Admit: whose turn it is.
  const turns = new Turns(
    jobs.filter((job) => wantsHost(job, now)),
    hosts,
    now,
  );
  for (const job of turns) {
    // 2. Place: on which host.
    const canLaunch = () => !!scaler?.canLaunchFor(job);
    const decision = despiteDefect(job, now, () => {
      const placed = place(job, hostRooms.turnOf(job), canLaunch, now);
      if (placed.kind === "place") turns.charge(job, placed.placement.reserved);
      else if (hostIn(placed) || canLaunch()) turns.charge(job);
      return placed;
    });
    decisions.push({ job, decision });
  }
  markPassedOver(decisions);

  // 3. Provision: what demand is left over.
  return cloud && scaler ? provision(decisions, scaler, hosts, cloud, now) : { decisions, launches: [], endings: [] };
}

const wantsHost = ({ state, waiting, waitingSince }: Job, now: number) =>
  state === "queued" && !(waiting?.reason === "backoff" && now < waitingSince);

/** The host that takes the job, now or once it has booted. */
const hostIn = (decision: Decision) =>
  decision.kind === "place" ? decision.placement.host : decision.kind === "wait" ? decision.host : undefined;

function provision(decisions: Decided[], scaler: Scaler, hosts: Host[], cloud: Cloud, now: number): Pass {
  const revised = scaler.decide(decisions.filter(({ decision }) => !hostIn(decision) && !("defect" in decision)));
  scaler.keepWarm();
  const wanted = new Set(decisions.flatMap(({ decision }) => hostIn(decision) ?? []));
  const displaced = scaler.displaced.filter(({ name }) => !wanted.has(name));
  return {
    decisions: decisions.map(({ job, decision }) => ({ job, decision: revised.get(job.id) ?? decision })),
    launches: scaler.launches,
    endings: paced([...new Set([...displaced, ...overdue(hosts, wanted, cloud, now)])], hosts, now),
  };
}
