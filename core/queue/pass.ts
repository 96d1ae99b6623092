// What one dispatch pass decides, for the jobs at the front of each lane.

import type { Cloud } from "../capacity/offers.ts";
import { overdue, paced } from "../capacity/scale-in.ts";
import { type Launch, Scaler } from "../capacity/scaling.ts";
import { ClusterLaunches } from "../cluster/launches.ts";
import { placeCluster } from "../cluster/placement.ts";
import type { Host } from "../host/host.ts";
import type { Job, Room } from "../job/job.ts";
import { whyNoSuchGpu } from "../spec/gpu-vendors.ts";
import { nodeCountOf } from "../spec/job-spec.ts";
import type { WantedHold } from "../team/holds.ts";
import { verdictOf } from "../verdict/verdict.ts";
import { Turns } from "./admission.ts";
import { type Decided, type Decision, despiteDefect, hostsOf, isForTeam } from "./decision.ts";
import { HostRooms } from "./host-room.ts";
import { markIdleRoom, markPassedOver } from "./passed-over.ts";
import { place } from "./placement.ts";
import { NO_TEAMS, type Sharing, TeamLimits } from "./team-limits.ts";

export interface Pass {
  /** In the order of their turns. */
  decisions: Decided[];
  launches: Launch[];
  /** Instances to end, if they are still as they were read. */
  endings: Host[];
  /** What the placements and launches take of teams' limits. */
  holds: WantedHold[];
}

export function planPass(
  jobs: Job[],
  hosts: Host[],
  cloud: Cloud | undefined,
  now: number,
  sharing: Sharing = NO_TEAMS,
): Pass {
  const hostRooms = new HostRooms(hosts, jobs, cloud);
  const limits = new TeamLimits(sharing, hosts, now);
  const scaler = cloud && new Scaler(cloud, hosts, now, (job) => limits.mayShareLaunch(job));
  const clusters = cloud && scaler && new ClusterLaunches(scaler, cloud, hosts, now);
  const decisions: Decided[] = [];

  // 1. Admit: whose turn it is, and whether their team's limits allow it.
  const turns = new Turns(
    jobs.filter((job) => wantsHost(job, now)),
    hosts,
    sharing.teams,
    now,
    (a, b) => hostRooms.couldShareHost(a, b),
  );
  /** A job counts against its owner and its team once it has a host, or one is booting or can be launched for it. */
  const charged = (job: Job, placed: Decision, canLaunch: () => boolean) => {
    if (isBeyondLaunching(placed) || !(hostIn(placed) || canLaunch())) return placed;
    const placement = placed.kind === "place" ? placed.placement : undefined;
    for (let rank = 0; rank < nodeCountOf(job.spec); rank++) turns.charge(job, placement?.reserved);
    limits.take(job, placement ? hostsOf(placement) : []);
    return placed;
  };
  for (const job of turns) {
    // 2. Place: on which host.
    const canLaunch = () => !!scaler?.canLaunchFor(job);
    const decision = despiteDefect(job, now, () => {
      const noSuchGpu = whyNoSuchGpu(job.spec);
      if (noSuchGpu) return refusalOfGpu(noSuchGpu);
      const prospects = limits.narrow(job, hostRooms.turnOf(job));
      const admit = (need: Room) => limits.admit(job, need);
      if (job.spec.cluster) {
        const placed = placeCluster(job, job.spec.cluster.nodes, prospects, admit, clusters, now);
        return charged(job, placed, () => !!clusters?.isLaunchPlanned(job));
      }
      // With no host to give the job its size, the limits go by the instance that it would get.
      const onLaunch = prospects.inService.length === 0 && limits.appliesTo(job) && scaler?.needOnLaunch(job);
      const admitted = onLaunch && admit(onLaunch);
      if (admitted && "kind" in admitted) return admitted;
      return charged(job, place(job, prospects, { admit, canLaunch }, now), canLaunch);
    });
    decisions.push({ job, decision });
  }
  markPassedOver(decisions, hosts, sharing.teams);
  markIdleRoom(decisions);

  // 3. Provision: what demand is left over.
  const pass =
    cloud && scaler && clusters
      ? provision(decisions, scaler, clusters, hosts, cloud, now)
      : { decisions, launches: [], endings: [] };
  const served = pass.decisions.filter(({ decision }) => decision.kind === "place" || isLaunching(decision));
  return { ...pass, holds: served.flatMap(({ job }) => limits.wantedHolds.get(job.id) ?? []) };
}

function refusalOfGpu(why: string): Decision {
  const hint = "Name an NVIDIA model in resources.gpu, or ask for a GPU by its memory alone.";
  return { kind: "refuse", verdict: verdictOf("unschedulable", "schedule", why, { hint }), isFinal: true };
}

const wantsHost = ({ state, waiting, waitingSince }: Job, now: number) =>
  state === "queued" && !(waiting?.reason === "backoff" && now < waitingSince);

/** The host that takes the job, now or once it has booted. */
const hostIn = (decision: Decision) =>
  decision.kind === "place" ? decision.placement.host : decision.kind === "wait" ? decision.host : undefined;

const isLaunching = (decision: Decision) => decision.kind === "wait" && decision.waiting.reason === "launching";

/** Whether no launch could change the decision, as when a limit or a budget has made it. */
const isBeyondLaunching = (decision: Decision) =>
  decision.kind === "wait" ? isForTeam(decision.waiting) : decision.kind === "refuse" && !!decision.isFinal;

function provision(
  decisions: Decided[],
  scaler: Scaler,
  clusters: ClusterLaunches,
  hosts: Host[],
  cloud: Cloud,
  now: number,
): Omit<Pass, "holds"> {
  const revised = scaler.decide(
    decisions.filter(({ decision }) => !hostIn(decision) && !isBeyondLaunching(decision) && !("defect" in decision)),
    ({ job, decision }) => job.spec.cluster && clusters.decide(job, job.spec.cluster.nodes, decision),
  );
  const final = decisions.map(({ job, decision }) => {
    const latest = revised.get(job.id) ?? decision;
    return { job, decision: job.spec.cluster ? clusters.returnSpare(job, latest) : latest };
  });
  scaler.keepWarm();
  const wanted = new Set(final.flatMap(({ decision }) => hostsWantedBy(decision)));
  const displaced = scaler.displaced.filter(({ name }) => !wanted.has(name));
  return {
    decisions: final,
    launches: scaler.launches,
    endings: paced([...new Set([...displaced, ...overdue(hosts, wanted, cloud, now)])], hosts, now),
  };
}

function hostsWantedBy(decision: Decision): string[] {
  if (decision.kind === "place") return hostsOf(decision.placement);
  return decision.kind === "wait" ? [decision.keptHosts ?? decision.host ?? []].flat() : [];
}
