// Replays a finished job against the model: how many attempts it may have had, at what sizes, and with which verdicts.
import { HOUR, MINUTE, SECOND } from "../../../core/units.ts";
import { possibleReasons } from "./endings.ts";
import { couldEverRun, firstSize, MEASURES, mayUse } from "./fit.ts";
import { nextAttempt } from "./retries.ts";

const FAILED_LAUNCHES = 3;
/** Berth takes one refusal for EC2's answer for three minutes, and may act on it a little later. */
const REFUSAL_STANDS_MS = 5 * MINUTE;
const BEFORE_THE_COMMAND = ["provision", "pull", "create"];

export function auditJob(world, job) {
  const { id, attempts, verdict } = job.record;
  const fail = (kind, what) => world.audit.fail(kind, `${id} (job ${job.index}): ${what}`);
  const { facts, next } = replay(world, job, fail);
  world.reached(`verdict: ${verdict.reason}`);
  if (facts.length < attempts.length) return;

  const last = attempts.at(-1)?.verdict;
  const possible = next ? reasonsWithoutHost(world, job, next.size, last) : [last.reason];
  if (!possible.includes(verdict.reason) || verdict.reason === "internal_error") {
    const kind = next && verdict.message === last?.message ? "wrongAttempts" : "wrongVerdicts";
    fail(kind, `it ended as ${verdict.reason}, and not as one of [${possible}]: ${verdict.message}`);
  }
}

/** The size that the job's next attempt is to have, and the time before which it may not be placed. */
export const dueAttempt = (world, job) => replay(world, job, () => {}).next;

/** Goes through the job's closed attempts. `next` is the attempt that must follow them, if one must. */
function replay(world, job, fail) {
  const submittedAt = Date.parse(job.record.submittedAt);
  const facts = [];
  let next = { size: firstSize(job), notBefore: submittedAt };
  for (const claimed of job.record.attempts) {
    if (!next) fail("wrongAttempts", `nothing called for attempt ${claimed.number}, after ${facts.at(-1).reason}.`);
    if (!claimed.verdict && job.record.verdict) fail("wrongVerdicts", `attempt ${claimed.number} is still open.`);
    if (!next || !claimed.verdict) break;
    const attempt = factsOf(world, claimed, next.size);
    for (const [kind, what] of problemsOf(job, claimed, attempt, next)) fail(kind, `attempt ${claimed.number} ${what}`);
    facts.push(attempt);
    world.reached(`verdict: ${attempt.reason}`);
    if (next.rule) world.reached(`retry: ${next.rule}`);
    next = nextAttempt(job, facts, submittedAt);
    if (next) next.notBefore = attempt.closedAt + next.delayMs;
  }
  return { facts, next };
}

function factsOf({ audit }, { id, host, placedAt, closedAt, verdict }, size) {
  const container = audit.containers.get(id);
  return {
    size,
    container,
    machine: audit.machineNamed(host),
    placedAt: Date.parse(placedAt),
    closedAt: Date.parse(closedAt),
    reason: verdict.reason,
    // Once there is a container, Berth may be unable to know that it never started.
    mayHaveRun: !!container?.exit || (!!container && !BEFORE_THE_COMMAND.includes(verdict.phase)),
  };
}

function problemsOf(job, { reserved, verdict }, attempt, { size, notBefore }) {
  const { machine, container, placedAt } = attempt;
  const sizes = [reserved, container?.plan ?? reserved].map((room) => ({ ...room, gpus: room.gpus.length }));
  const wrongMeasure = MEASURES.find((measure) => sizes.some((room) => room[measure] !== size[measure]));
  const possible = possibleReasons(job, attempt);
  const showsExit = ["completed", "exit_nonzero", "oom_killed", "timed_out"].includes(verdict.reason);
  return [
    wrongMeasure && ["wrongAttempts", `did not have ${size[wrongMeasure]} for its ${wrongMeasure}.`],
    !mayUse(job, machine) && ["wrongAttempts", `ran on ${machine.name}, which the job may not use.`],
    placedAt < notBefore && ["wrongAttempts", "did not wait for its pause."],
    !possible.includes(verdict.reason) && [
      "wrongVerdicts",
      `ended as ${verdict.reason}, and not as one of [${possible}]: ${verdict.message}`,
    ],
    showsExit && verdict.exitCode !== container?.exit?.exitCode && ["wrongVerdicts", "has the wrong exit code."],
    verdict.reason === "oom_killed" &&
      !!verdict.evidence.belowLimit !== !!container?.isKilledByHost && ["wrongVerdicts", "blames the wrong memory."],
    // It would be taken for a false start, and run again with no `retry`.
    container?.exit &&
      BEFORE_THE_COMMAND.includes(verdict.phase) &&
      verdict.reason !== "stopped" && ["startedTwice", `ran, and was closed in the phase ${verdict.phase}.`],
  ].filter(Boolean);
}

/** The reasons for which a job may end while it waits for a host. `last` is its last attempt's verdict. */
function reasonsWithoutHost(world, job, size, last) {
  const { ec2, time } = world;
  const stopped = job.stopAskedAt === undefined ? [] : ["stopped"];
  // A job that cannot grow keeps the reason that it had.
  const isOutgrown = last?.reason === "oom_killed" || last?.reason === "disk_full";
  if (!couldEverRun(world, job, size)) return [...stopped, isOutgrown ? last.reason : "unschedulable"];

  const retryForMs = job.retry?.events?.includes("no-capacity") ? job.retry.seconds * SECOND : HOUR;
  // By the manual, a spot instance that EC2 takes back counts as a refusal of its offer.
  const reclaims = ec2.instances.flatMap(({ machine }) =>
    machine.history.filter(({ kind }) => kind === "spot reclaim"),
  );
  const refusals = [...ec2.refusals, ...reclaims.map(({ from }) => ({ at: from }))]
    .filter(({ at }) => at > job.queuedAt - REFUSAL_STANDS_MS)
    .sort((a, b) => a.at - b.at);
  const isShort =
    refusals.at(-1)?.at > time.now() - 2 * REFUSAL_STANDS_MS &&
    time.now() - Math.max(job.queuedAt, refusals[0].at) >= retryForMs;
  const failedBoots = ec2.instances.filter(
    ({ machine, endedAt = Infinity }) =>
      endedAt >= job.queuedAt && !machine.wasReady && machine.history.some(({ kind }) => kind !== "failed dial"),
  );
  return [
    ...stopped,
    isShort && "no_capacity",
    size.gpus > 0 && ec2.refusals.some(({ kind }) => kind === "quota") && "quota_exceeded",
    failedBoots.length >= FAILED_LAUNCHES && "provision_failed",
  ].filter(Boolean);
}
