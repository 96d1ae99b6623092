// One bounded pass over the queue. Its messages share one FIFO group, so passes do not overlap; if two ever do, the
// host's revision still keeps them from giving away the same room.
import { isBooting, outOfService } from "../../core/host/host.ts";
import { cloudTimeouts } from "../../core/limits.ts";
import { planLatecomers } from "../../core/queue/latecomers.ts";
import { planPass } from "../../core/queue/pass.ts";
import { freeSlots, launchAll } from "../instances/launch.ts";
import { dispatchMessage, hasCloud, type Services } from "../ports/services.ts";
import { carryOut, worthRecording } from "./carry-out.ts";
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
  const deadline = services.clock.now() + cloudTimeouts.launchingMs;
  let result = await round(services, { ...hints, hosts: messages.flatMap(({ hosts }) => hosts ?? []) }, deadline);
  if (result === "stale") result = await round(services, hints, deadline);
  // An offer that fails has been ruled out by the next round, which so tries the one after it.
  while (result === "again" && services.clock.now() < deadline) result = await round(services, hints, deadline);
}

async function round(services: Services, hints: Hints, deadline: number): Promise<"stale" | "again" | "done"> {
  const { clock, queues } = services;
  const queue = new QueueFront(services, hints.jobIds, !hints.hosts);
  const reading = queue.read();
  // With no instances to end or keep warm, an empty queue leaves nothing to do.
  if (!services.cloud && (await reading.then(() => queue.jobs.length === 0))) return "done";
  const [, { hosts, cloud, unreadable }] = await Promise.all([reading, readHosts(services, hints.hosts)]);
  if (cloud && hasCloud(services))
    cloud.ledger = await freeSlots(services, cloud.ledger, [...hosts.map(({ name }) => name), ...unreadable]);
  const settled = hosts.filter((host) => host.intent === "serve" && !isBooting(host));
  if (settled.length > 0) services.measure("UnhealthyHosts", settled.filter(outOfService).length);

  let pass = planPass(queue.jobs, hosts, cloud, clock.now());
  while (await queue.readDeeper(pass.decisions)) pass = planPass(queue.jobs, hosts, cloud, clock.now());
  const latecomers = planLatecomers(queue.latecomers, hosts, cloud, clock.now());
  const decisions = [...worthRecording(pass.decisions, hints), ...latecomers.decisions];
  const { launches, endings } = pass;
  // Neither a refusal nor a launch is conditional on any host, so neither rests on a record that was only remembered.
  const isIrrevocable = launches.length > 0 || decisions.some(({ decision }) => decision.kind === "refuse");
  if (hints.hosts && isIrrevocable) return "stale";

  const { dequeued, withdrawn } = await carryOut(services, { decisions, moves: latecomers.moves, endings }, hosts);
  if (dequeued > 0 && queue.unansweredLanes(pass.decisions).length > 0) await queues.dispatch({});
  if (!cloud || !hasCloud(services) || launches.length === 0) return withdrawn > 0 ? "stale" : "done";
  return (await launchAll(services, launches, cloud.ledger, deadline)) ? "done" : "again";
}
