// The life of local mode's one process.

import { randomBytes } from "node:crypto";
import { mkdirSync } from "node:fs";
import { checkHost } from "../control/hosts/check.ts";
import type { Services } from "../control/ports/services.ts";
import { renewFiles } from "../control/schedules/advance.ts";
import { switchFormatWhenSafe } from "../control/sweep/upgrade.ts";
import { systemClock as clock } from "../core/clock.ts";
import { LOCAL_FLEET, newHost } from "../core/host/host.ts";
import { type DueList, dueBy, ENDED, NOTICES } from "../core/stack/table.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../core/units.ts";
import { removeDrafts } from "../transfer/replace-file.ts";
import { trimBallast } from "./ballast.ts";
import { BlobFiles } from "./blob-files.ts";
import type { Database } from "./database.ts";
import { openDatabase } from "./database.ts";
import { dockerLogins } from "./docker-logins.ts";
import { publishEndpoint } from "./endpoint-file.ts";
import { type Endpoint, homeIn } from "./home.ts";
import { checkDatabase, takeLock } from "./leveldb.ts";
import { localLink } from "./link.ts";
import { logFiles } from "./log-files.ts";
import { reportingLostJobs } from "./lost-jobs.ts";
import { leaveNotice } from "./notices.ts";
import { keepSweeping, wirePlane } from "./plane.ts";
import { giveNewHomeRetention, readRetention } from "./retention.ts";
import { secretFiles } from "./secret-files.ts";
import { activeSchedules, allSchedules, LOCAL_HOST, serveApi, unfinishedJobs } from "./server.ts";
import { stderrLog } from "./stderr-log.ts";

const IDLE_MS = 10 * MINUTE;

export interface ControlPlaneOptions {
  env: NodeJS.ProcessEnv;
  shimScript: string;
  onDemand: boolean;
  stop: AbortController;
  onReady(endpoint: Endpoint): void;
}

/** Runs until it is stopped. False if another control plane already has this home. */
export async function runControlPlane({
  env,
  shimScript,
  onDemand,
  stop,
  onReady,
}: ControlPlaneOptions): Promise<boolean> {
  const home = homeIn(env);
  mkdirSync(home.folder, { recursive: true, mode: 0o700 });
  trimBallast(home.ballast);
  const lock = await takeLock(home.lock);
  if (!lock) return false;

  await giveNewHomeRetention(home);
  mkdirSync(home.database, { recursive: true, mode: 0o700 });
  if (!(await checkDatabase(home.database))) return false;
  const table = await openDatabase(home.database, clock);
  // A draft holds a secret's value, and removing the secret would not remove the draft.
  removeDrafts(home.secrets);
  const secrets = secretFiles(home.secrets);
  const link = localLink({ shimScript, shimFolder: home.shim, env, secrets, clock });
  const blobs = new BlobFiles(home.blobs);
  const registryLogin = dockerLogins(env, stderrLog);
  const services: Services = wirePlane(table, {
    log: stderrLog,
    logs: logFiles(home.jobLogs),
    blobs,
    secrets,
    registryLogin,
    // It is read for each sweep, so that a change needs no restart.
    retentionMs: () => (readRetention(home) ?? 0) * SECOND || undefined,
    announceBudget: async ({ team, text }) => leaveNotice(home, `budget-${team}`, text),
    link: reportingLostJobs(link, { findJob: (id) => services.jobs.get(id), home, log: stderrLog }),
  });
  if (!(await services.jobs.upgrade.isDone())) {
    stderrLog.info("checking the indexes, since this release has not opened the table before", {});
    await table.repairIndexes();
  }
  if ((await unfinishedJobs(services)) === 0) {
    // The machine may have been off for longer than an unused file is kept.
    for (const schedule of await allSchedules(services)) await renewFiles(services, schedule);
    blobs.dropUnusedFiles(clock.now());
  }
  await services.hosts.create(LOCAL_HOST, newHost(LOCAL_HOST, LOCAL_FLEET));
  // Before the first dispatch, which would otherwise go by what the host was when the last control plane ran.
  await checkHost(services, LOCAL_HOST);
  await switchFormatWhenSafe(services);

  let usedAt = clock.now();
  const token = randomBytes(32).toString("base64url");
  // A submission that is slow to answer has no job yet that would keep the control plane from leaving.
  let openRequests = 0;
  const onRequest = async (answer: Promise<Response>) => {
    openRequests++;
    await Promise.allSettled([answer]);
    openRequests--;
    usedAt = clock.now();
  };
  const url = await serveApi(services, { blobs, token, onRequest, stop: () => stop.abort() });
  const endpoint: Endpoint = { url, token, pid: process.pid, onDemand, dockerHost: env.DOCKER_HOST };
  const removeEndpoint = await publishEndpoint(home, endpoint, services);
  onReady(endpoint);

  const idleMs = Number(env.BERTH_IDLE_SECONDS) * SECOND || IDLE_MS;
  if (onDemand) void leaveWhenIdle(services, idleMs, () => (openRequests > 0 ? clock.now() : usedAt), stop);
  void keepExpiring(table, stop.signal);
  await keepSweeping(services, stop.signal);
  await link.close(LOCAL_HOST);
  // Writes in flight land first.
  await clock.sleep(50);
  await removeEndpoint();
  // The lock is used here so that it is not collected as garbage, and so released, before the process exits.
  return lock.status === "open";
}

async function keepExpiring(table: Database, stopped: AbortSignal): Promise<void> {
  for (; !stopped.aborted; await clock.sleep(HOUR, stopped))
    await table.deleteExpired().catch((error) => stderrLog.warn("expired items were not deleted", { error }));
}

async function leaveWhenIdle(services: Services, idleMs: number, usedAt: () => number, stop: AbortController) {
  for (let busyAt = clock.now(); clock.now() - Math.max(busyAt, usedAt()) < idleMs; ) {
    await clock.sleep(idleMs / 20);
    if (await hasWorkAhead(services).catch(() => true)) busyAt = clock.now();
  }
  stop.abort();
}

async function hasWorkAhead(services: Services): Promise<boolean> {
  const dueSoon = (list: DueList) => services.jobs.listed(list, { limit: 1, below: dueBy(clock.now() + DAY) });
  const followUps = [...(await dueSoon(ENDED)), ...(await dueSoon(NOTICES))];
  return followUps.length + (await unfinishedJobs(services)) + (await activeSchedules(services)) > 0;
}
