// A latecomer is a job that has just joined the queue, far back in its lane. It cannot be placed, since jobs ahead of
// it have not been read. It usually costs no write either: the API shows it the reason that its lane's front stores.
import type { Cloud } from "../capacity/offers.ts";
import { Scaler } from "../capacity/scaling.ts";
import type { Host } from "../host/host.ts";
import type { Job } from "../job/job.ts";
import { FOR_DISPATCH } from "../job/lifecycle.ts";
import { type Decided, hasTimeLimit } from "./decision.ts";
import { HostRooms } from "./host-room.ts";
import { planPass } from "./pass.ts";

export interface Latecomer {
  job: Job;
  firstInLane: Job;
}

export interface LatecomerPlan {
  /** Refusals, which are due at once, and waits whose time limit begins now. */
  decisions: Decided[];
  /** Jobs that some host could hold which can never hold the first job of their lane. They must not wait behind it. */
  moves: { job: Job; ableHosts: number }[];
}

export function planLatecomers(
  latecomers: Latecomer[],
  hosts: Host[],
  cloud: Cloud | undefined,
  now: number,
): LatecomerPlan {
  if (latecomers.length === 0) return { decisions: [], moves: [] };
  const jobs = latecomers.map(({ job }) => job);
  const decisions = planPass(jobs, hosts, cloud, now).decisions.flatMap(({ job, decision }): Decided[] => {
    const isNews = decision.kind === "refuse" || (decision.kind === "wait" && hasTimeLimit(decision.waiting));
    if (isNews) return [{ job, decision }];
    // Its pause is over, and this write puts it into its lane.
    return job.waiting?.reason === "backoff" ? [{ job, decision: { kind: "wait", waiting: FOR_DISPATCH } }] : [];
  });

  // Instances come and go, so what can be launched counts in their place.
  const hostRooms = new HostRooms(
    hosts.filter(({ instance }) => !instance),
    [],
    cloud,
  );
  const scaler = cloud && new Scaler(cloud, hosts, now);
  const ableHostsOf = (job: Job) => hostRooms.turnOf(job).fits.length + (scaler?.countOffersFor(job) ?? 0);
  const moves = latecomers.flatMap(({ job, firstInLane }) => {
    const ableHosts = ableHostsOf(job);
    return ableHosts > ableHostsOf(firstInLane) ? [{ job, ableHosts }] : [];
  });
  return { decisions, moves };
}
