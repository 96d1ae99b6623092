// Notes which waiting jobs a pass has passed over. Some minutes later such a job goes first, so that it cannot starve.
// Also notes the jobs for which room stands idle. Such a job wins a tie, so that the room has not stood idle for nothing.
import type { Host } from "../host/host.ts";
import type { Job } from "../job/job.ts";
import { largestShare } from "../team/amount.ts";
import { reservedByTeam } from "../team/holds.ts";
import { type Team, teamNameOf } from "../team/team.ts";
import { capacityOfAll, weightOf } from "./admission.ts";
import { type Decided, hostsKeptBy, hostsOf, type Wait } from "./decision.ts";
import { laneOf } from "./lane.ts";

/** Only the first waiting job of a lane counts, or a long queue would soon go ahead of everyone. */
export function markPassedOver(decisions: Decided[], hosts: Host[], teams: Team[]): void {
  const placedOn = new Map<string, Job[]>();
  const waitingLanes = new Set<string>();
  for (const { job, decision } of decisions) {
    for (const host of decision.kind === "place" ? hostsOf(decision.placement) : [])
      placedOn.set(host, [...(placedOn.get(host) ?? []), job]);
    if (decision.kind !== "wait" || !decision.busyHost || waitingLanes.has(laneOf(job))) continue;
    waitingLanes.add(laneOf(job));
    const placed = hostsKeptBy(decision).flatMap((host) => placedOn.get(host) ?? []);
    const isTeammate = (other: Job) => teamNameOf(other) === teamNameOf(job);
    const rival = placed.find((other) => !isTeammate(other));
    // If another team has waited for room that stood idle, it was this team's turn. The waste ends only when it gets the room.
    const isOwed =
      rival &&
      (job.keepsRoomIdle === "from team" || isBelowShare(job, rival, fleetAround(decision.busyHost, hosts), teams));
    if (isOwed) decision.passedOverBy = "team";
    else if (placed.filter(isTeammate).some((other) => hasOvertaken(other, job))) decision.passedOverBy = "owner";
  }
}

/** On each host, the first job that has to wait is the one for which free room is set aside. */
export function markIdleRoom(decisions: Decided[]): void {
  const firstOn = new Map<string, { job: Job; wait: Wait }>();
  for (const { job, decision } of decisions) {
    if (decision.kind !== "wait" || !decision.busyHost) continue;
    const first = firstOn.get(decision.busyHost) ?? { job, wait: decision };
    for (const host of hostsKeptBy(decision)) if (!firstOn.has(host)) firstOn.set(host, { job, wait: decision });
    const noted = first.wait.startsKeepingRoomIdle ?? first.job.keepsRoomIdle;
    if (decision.waiting.reason !== "behind" || noted === "from team") continue;
    if (teamNameOf(job) !== teamNameOf(first.job)) first.wait.startsKeepingRoomIdle = "from team";
    else if (job.owner !== first.job.owner && !noted) first.wait.startsKeepingRoomIdle = "from owner";
  }
}

/**
 * For a job of the same team that has just been served. Another owner's older jobs count too if the waiting job keeps room
 * idle, as a job on several nodes always does.
 */
export const hasOvertaken = (served: Job, waiting: Job): boolean =>
  served.spec.priority === waiting.spec.priority &&
  (served.id > waiting.id || (!!(waiting.spec.cluster || waiting.keepsRoomIdle) && served.owner !== waiting.owner));

function fleetAround(name: string, hosts: Host[]): Host[] {
  const fleet = hosts.find((host) => host.name === name)?.fleet;
  return hosts.filter((host) => host.fleet === fleet);
}

/**
 * Whether the job's team holds less of this fleet than its weight would give it, among the teams that use the fleet. A team
 * that has its share is owed nothing. Otherwise two busy teams would come to take turns, whatever their weights.
 */
function isBelowShare(job: Job, rival: Job, fleet: Host[], teams: Team[]): boolean {
  const name = teamNameOf(job);
  const reservations = fleet.flatMap((host) => Object.values(host.reservations));
  const held = reservedByTeam(name, reservations);
  const users = new Set([job, rival, ...reservations].map(teamNameOf));
  const weights = [...users].reduce((sum, user) => sum + weightOf(teams, user), 0);
  return largestShare(held, capacityOfAll(fleet)) < weightOf(teams, name) / weights;
}
