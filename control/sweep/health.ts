// The guarantee behind every event: the schedule starts a sweep, and the sweep queues a check of each host.
import { countCharges } from "../costs/count.ts";
import { checkHost } from "../hosts/check.ts";
import { sweepKeys } from "../hosts/keys.ts";
import { inParallel } from "../in-parallel.ts";
import { advanceJob } from "../jobs/advance.ts";
import { checkMessage, hasCloud, type Services } from "../ports/services.ts";
import type { QueueEvent } from "../queue/dispatch.ts";
import { advanceSchedule, sweepSchedules } from "../schedules/advance.ts";
import { checkBudgets } from "../teams/budgets.ts";
import { sweepEndings, sweepParents, sweepRemovals } from "./advances.ts";
import { sweepAttempts } from "./attempts.ts";
import { expireJobs } from "./expiry.ts";
import { sweepHosts } from "./hosts.ts";
import { refreshCatalogue, sweepInstances } from "./instances.ts";
import { sortOldQueue, switchFormatWhenSafe } from "./upgrade.ts";

/** An event with no `Records` is the schedule's, and starts a sweep. */
export type HealthEvent = QueueEvent | Record<string, never>;

export async function health(services: Services, event: HealthEvent): Promise<void> {
  if (!("Records" in event)) return sweep(services);
  const messages = event.Records.map(({ body }) => checkMessage.parse(JSON.parse(body)));
  for (const { dispatch } of messages) if (dispatch) await services.queues.dispatch(dispatch);
  // A doorbell names one host, and must not wait behind the many that a sweep's message names.
  const hosts = new Set(
    messages.toSorted((a, b) => a.hosts.length - b.hosts.length).flatMap((message) => message.hosts),
  );
  const jobIds = new Set(messages.flatMap(({ advance }) => advance ?? []));
  const schedules = new Set(messages.flatMap(({ schedule }) => schedule ?? []));
  const chores = [
    ...[...schedules].map((name) => () => advanceSchedule(services, name)),
    ...[...jobIds].map((id) => () => advanceJob(services, id)),
    ...[...hosts].map((name) => () => checkHost(services, name)),
  ];
  await inParallel(chores, (chore) => chore());
}

async function sweep(services: Services): Promise<void> {
  const chores = [
    () => sweepHosts(services),
    () => sweepKeys(services),
    () => sweepQueue(services),
    () => sweepAttempts(services),
    () => sweepParents(services),
    () => sweepRemovals(services),
    () => sweepEndings(services),
    () => sweepSchedules(services),
    () => countCharges(services).finally(() => checkBudgets(services)),
    () => expireJobs(services),
    () => switchFormatWhenSafe(services),
    ...(hasCloud(services) ? [() => sweepInstances(services), () => refreshCatalogue(services)] : []),
  ];
  await inParallel(chores, (chore) => chore());
  services.measure("Sweeps", 1);
}

async function sweepQueue(services: Services): Promise<void> {
  const fronts = await services.jobs.lanes.fronts(1);
  // A pass also ends idle instances, and keeps fleets at their least.
  if (fronts.length > 0 || services.cloud) await services.queues.dispatch({ isFromSweep: true });
  await sortOldQueue(services, fronts);
}
