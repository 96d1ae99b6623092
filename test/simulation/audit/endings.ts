// The verdicts that one attempt may have, from what its job is and from what happened on its machine.
import { SECOND } from "../../../core/units.ts";
import { IDLE_WINDOW_SECONDS, MISSING_SECRET } from "../users/jobs.ts";

const OF_IMAGE = {
  missing: "image_not_found",
  private: "image_denied",
  foreign: "platform_mismatch",
  huge: "disk_full",
  down: "pull_failed",
};

const LOSSES = ["reboot", "shutdown", "engine restart", "termination"];

/** A host is lost after five failed dials, each at least 20 s after the last. */
const SILENCE = { dials: 5, spanMs: 80 * SECOND };
/** A host may answer again between being found lost and its attempts being closed. */
const CLOSING_MS = 30 * SECOND;
/** By so long after its window, an idle GPU has been noticed. */
const SAMPLING_MS = 40 * SECOND;

/** `attempt` has the `size` that it should have had, its `machine`, its `container` if one was made, and its times. */
export function possibleReasons(job, attempt) {
  const { machine, container, placedAt, closedAt } = attempt;
  const exit = container?.exit?.at <= closedAt ? container.exit : undefined;
  const met = (...kinds) =>
    machine.history.some(({ kind, from, until }) => kinds.includes(kind) && from <= closedAt && until >= placedAt);
  const stopCameInTime = job.stopAskedAt <= (exit && exit.by !== "host" ? exit.at : closedAt);
  return [
    stopCameInTime && "stopped",
    met("spot reclaim") && "spot_interrupted",
    (met(...LOSSES) || fellSilent(machine, closedAt)) && "host_lost",
    // A shim that dies between two steps cannot always go on, and may not guess.
    met("shim crash") && !container?.exit && "internal_error",
    container?.exit ? exit && ofCommand(job, attempt) : reasonNotToStart(job),
  ].filter(Boolean);
}

/** Why the job's command can never start, if it cannot. */
export function reasonNotToStart({ image, hasNoShell, secrets }) {
  return OF_IMAGE[image] ?? (hasNoShell || secrets.includes(MISSING_SECRET) ? "start_failed" : undefined);
}

/** In the manual's order of precedence. Nothing if the command's end was not its own doing. */
function ofCommand(job, { size, machine, container: { exit, startedAt, signalledAt, killedAt, bytesToWrite } }) {
  // A job that Berth was already ending keeps the reason for that, though its host cuts its grace short.
  if (exit.by === "host" && signalledAt === undefined) return undefined;
  if (killedAt <= exit.at) return "oom_killed";
  if (job.hasDiskLimit && bytesToWrite > size.diskBytes) return "disk_full";
  if (exit.at - startedAt >= job.maxSeconds * SECOND) return "timed_out";
  const idleTooLongAt = job.hasIdlePolicy && startedAt + (job.busySeconds + IDLE_WINDOW_SECONDS) * SECOND;
  if (idleTooLongAt && signalledAt >= idleTooLongAt && !(job.stopAskedAt <= signalledAt)) return "gpu_idle";
  // A shim that was away has to begin its window again.
  if (idleTooLongAt && exit.at > idleTooLongAt + SAMPLING_MS && !machine.hasMet("shim crash")) return undefined;
  if (exit.by === "signal" || exit.by === "host") return undefined;
  if (exit.exitCode === 0) return job.hasUnreadableOutput && job.outputs.length > 0 ? "outputs_failed" : "completed";
  return job.fillsShm ? "shm_full" : "exit_nonzero";
}

function fellSilent({ history, heardAt = [], world }, closedAt) {
  const since = heardAt.findLast((at) => at < closedAt - CLOSING_MS) ?? 0;
  const dials = history.filter(({ kind, from }) => kind === "failed dial" && since < from && from <= closedAt);
  // A host that Berth is shut out of still rings if it has an attempt. It can then be lost only if something else goes wrong too.
  if (world.faults.hasMetOnly("shut out") && dials.some(({ hadAttempts }) => hadAttempts)) return false;
  // An instance does not answer while it boots, so only dials that failed in a partition count.
  const cutOff = dials.filter(({ from: at }) =>
    history.some(({ kind, from, until }) => kind !== "failed dial" && from <= at && at <= until + 11 * SECOND),
  );
  return cutOff.length >= SILENCE.dials && cutOff.at(-1).from - cutOff[0].from >= SILENCE.spanMs;
}
