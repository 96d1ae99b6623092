// One bounded pass over the queue. Its messages share one FIFO group, so passes do not overlap; if two ever do, the
// host's revision still keeps them from giving away the same room. A pass never calls EC2: see instances/launcher.ts.

import { withoutSlotsInFlight } from "../../core/capacity/ledger.ts";
import { isBooting, outOfService } from "../../core/host/host.ts";
import { despiteUnreadRecords } from "../../core/queue/decision.ts";
import { planLatecomers } from "../../core/queue/latecomers.ts";
import { freeSlots } from "../instances/launch.ts";
import { startLauncher } from "../instances/launcher.ts";
import { dispatchMessage, hasCloud, type Services } from "../ports/services.ts";
import { TeamRecords } from "../teams/holds.ts";
import { carryOut, worthRecording } from "./carry-out.ts";
import { planToDepth } from "./plan.ts";
import { readHosts } from "./read-hosts.ts";
import { QueueFront } from "./read-queue.ts";

export interface QueueEvent {
  Records: { body: string }[];
}

interface Hints {
  jobIds: string[];
  /** Absent if every record is to be read afresh. */
  hosts?: string[];
  isFromSweep: boolean;
}

export async function dispatch(services: Services, event: QueueEvent): Promise<void> {
  const messages = event.Records.map(({ body }) => dispatchMessage.parse(JSON.parse(body)));
  const hints = {
    jobIds: messages.flatMap(({ jobIds }) => jobIds ?? []),
    isFromSweep: messages.some(({ isFromSweep }) => isFromSweep),
  };
  const result = await runPass(services, { ...hints, hosts: messages.flatMap(({ hosts }) => hosts ?? []) });
  if (result === "stale") await runPass(services, hints);
}

async function runPass(services: Services, hints: Hints): Promise<"stale" | "done"> {
  const { clock, queues } = services;
  const queue = new QueueFront(services, hints.jobIds, !hints.hosts);
  const reading = queue.read();
  // With no instances to end or keep warm, an empty queue leaves nothing to do.
  if (!services.cloud && (await reading.then(() => queue.jobs.length === 0))) return "done";
  const [, { hosts, cloud, unreadable }, applied] = await Promise.all([
    reading,
    readHosts(services, hints.hosts),
    services.teams.all(),
  ]);
  if (cloud && hasCloud(services)) {
    const names = [...hosts.map(({ name }) => name), ...unreadable];
    cloud.ledger = withoutSlotsInFlight(await freeSlots(services, cloud.ledger, names), names);
  }
  const settled = hosts.filter((host) => host.intent === "serve" && !isBooting(host));
  if (settled.length > 0) services.measure("UnhealthyHosts", settled.filter(outOfService).length);

  const teams = new TeamRecords(services, applied, hosts);
  const pass = await planToDepth(queue, hosts, cloud, teams, clock);
  if (hints.isFromSweep) await queue.lookForSmallerJobs(pass.decisions);
  const latecomers = planLatecomers(queue.latecomers, hosts, cloud, clock.now());
  // The pass that a sweep asks for gives every job that it has read a reason of its own.
  const sharers = hints.isFromSweep ? undefined : queue.jobsThatShareReason(pass.decisions);
  const worthwhile = worthRecording(queue.withoutEarlyRefusals(pass.decisions), hints);
  const ofFronts = worthwhile.filter(({ job }) => !sharers?.has(job.id));
  const unread = [...unreadable, ...(cloud?.unreadableFleets ?? []).map((name) => `the fleet ${name}`)];
  const decisions = [...ofFronts, ...latecomers.decisions].map((one) => despiteUnreadRecords(one, unread, clock.now()));
  // A refusal is not conditional on any host, so it must not rest on a record that was only remembered.
  if (hints.hosts && decisions.some(({ decision }) => decision.kind === "refuse")) return "stale";

  const overLimit = await teams.takeHolds(pass.holds);
  const plan = {
    ...latecomers,
    decisions: decisions.filter(({ job }) => !overLimit.has(job.id)),
    endings: pass.endings,
  };
  const { dequeued, withdrawn } = await carryOut(services, plan, hosts);
  if (pass.launches.length > 0) await startLauncher(services, hints.jobIds);
  if (dequeued > 0 && queue.unansweredLanes(pass.decisions).length > 0) await queues.dispatch({});
  return withdrawn + overLimit.size > 0 ? "stale" : "done";
}
