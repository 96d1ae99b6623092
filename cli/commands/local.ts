import "../quiet-sdk.ts";
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { counted, formatDuration, parseDuration, SECOND } from "../../core/units.ts";
import { sentences } from "../../core/verdict/case.ts";
import { ALREADY_RUNNING, type Home, homeIn, readEndpoint } from "../../local/home.ts";
import { exitCodes, Failure, usageError } from "../failure.ts";
import { ask, bundled, printNotices, startPlane } from "../local-mode.ts";
import { printJson, write } from "../render/text.ts";
import type { Answer } from "../requests.ts";
import { SIGNALS } from "../signals.ts";

const STOP_MS = 30 * SECOND;

export async function start(
  env: NodeJS.ProcessEnv,
  { json, onDemand = false }: { json?: boolean; onDemand?: boolean },
) {
  // Its log may be on a disk that a job fills, or go to a terminal that has closed.
  process.stderr.on("error", () => {});
  const home = homeIn(env);
  const { describeDamage } = await import("../../local/leveldb.ts");
  // The database throws the errors of its files where nothing can catch them.
  process.on("uncaughtException", (error) => {
    const message = describeDamage(home.database, error) ?? `local mode cannot continue: ${error.message}`;
    process.stderr.write(`${onDemand ? `${error.stack}\n` : ""}berth: ${message}\n`);
    process.exit(exitCodes.berth);
  });
  const { runControlPlane } = await import("../../local/control-plane.ts");
  const stop = new AbortController();
  for (const signal of SIGNALS) process.on(signal, () => stop.abort());
  const ran = await runControlPlane({
    env,
    onDemand,
    stop,
    shimScript: bundled("shim.cjs"),
    onReady({ url, pid }) {
      if (json) void printJson({ url, pid });
      else if (!onDemand)
        void write(process.stdout, `Local mode is at ${url}, with its token in ${home.endpoint}. Ctrl-C stops it.\n`);
    },
  });
  if (!ran)
    throw new Failure(
      `Local mode is already running for ${home.folder}. Stop it with: berth local stop`,
      onDemand ? ALREADY_RUNNING : exitCodes.usage,
    );
  return process.exit(0);
}

export async function stop(env: NodeJS.ProcessEnv, { json }: { json?: boolean }): Promise<number> {
  const home = homeIn(env);
  if (!(await ask(home, "/local/status"))) {
    // A control plane that was killed has left its shim behind, and only a control plane talks to a shim.
    const leftShim = existsSync(join(home.shim, "shim.json"));
    // A control plane that holds the lock is still starting, or is about to write a lost local.json again.
    if (leftShim || (await (await import("../../local/leveldb.ts")).isLocked(home.lock))) await startPlane(home, env);
  }
  const { unfinishedJobs, schedules } = (await stopPlane(home)) ?? {};
  printNotices(home);
  const message = sentences(
    unfinishedJobs === undefined ? "Local mode was not running." : "Local mode has stopped.",
    !!unfinishedJobs &&
      `The next berth command starts it again, and picks up its ${counted(unfinishedJobs, "unfinished job")}.`,
    !!schedules && `Its ${counted(schedules, "schedule")} will not run until a berth command starts local mode again.`,
  );
  await (json
    ? printJson({ stopped: unfinishedJobs !== undefined, unfinishedJobs })
    : write(process.stdout, `${message}\n`));
  return 0;
}

export async function retention(env: NodeJS.ProcessEnv, time: string | undefined, { json }: { json?: boolean }) {
  const { giveNewHomeRetention, readRetention, writeRetention } = await import("../../local/retention.ts");
  const home = homeIn(env);
  const wanted = time?.toLowerCase() === "off" ? null : time && parseDuration(time);
  // A bare number would be seconds, and somebody who meant days would lose every job.
  if (time !== undefined && wanted !== null && !(wanted && /[a-z]/i.test(time)))
    throw usageError(
      `The retention must be a duration with its unit, such as 30d, or off. It cannot be ${JSON.stringify(time)}.`,
    );
  mkdirSync(home.folder, { recursive: true, mode: 0o700 });
  await (wanted || wanted === null ? writeRetention(home, wanted) : giveNewHomeRetention(home));
  const seconds = readRetention(home);
  const message = seconds
    ? `A job is deleted ${formatDuration(seconds * SECOND)} after it has ended, with its logs and outputs.`
    : "Finished jobs are kept until you remove them.";
  await (json ? printJson({ retentionSeconds: seconds }) : write(process.stdout, `${message}\n`));
  return 0;
}

/** A control plane keeps the engine that it started with. If the user has named another, an idle one makes way. */
export async function matchEngine(env: NodeJS.ProcessEnv, warn: (message: string) => void): Promise<void> {
  const home = homeIn(env);
  const endpoint = readEndpoint(home);
  if (!env.DOCKER_HOST || !endpoint || endpoint.dockerHost === env.DOCKER_HOST) return;
  const { unfinishedJobs } = (await workIn(await ask(home, "/local/status"))) ?? {};
  if (unfinishedJobs === 0 && endpoint.onDemand) await stopPlane(home);
  else if (unfinishedJobs !== undefined) {
    warn(`Local mode was started with another DOCKER_HOST, and uses that one until you run "berth local stop".`);
  }
}

/** Returns the control plane's unfinished work, or nothing if it was not running. */
async function stopPlane(home: Home): Promise<WorkLeft | undefined> {
  const { token } = readEndpoint(home) ?? {};
  const left = await workIn(await ask(home, "/local/stop", { method: "POST", headers: {} }));
  if (!left) return undefined;
  for (const deadline = Date.now() + STOP_MS; readEndpoint(home)?.token === token; await sleep(10)) {
    if (Date.now() > deadline)
      throw new Failure(`Local mode did not stop in ${STOP_MS / SECOND} s. Its log is ${home.log}.`);
  }
  return left;
}

interface WorkLeft {
  unfinishedJobs: number;
  schedules?: number;
}

const workIn = async (response: Answer | undefined): Promise<WorkLeft | undefined> =>
  response && JSON.parse(await response.text());
