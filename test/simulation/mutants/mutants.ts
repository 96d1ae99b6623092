// Ways to break the product, by subject. Each row is a name, a file, the text to find there, and what to put in its place.

// biome-ignore format: a table
const BY_SUBJECT = {
  placement: [
    ["ignores disk", "core/host/host.ts", "need.diskBytes <= space.diskBytes &&", ""],
    ["ignores GPUs", "core/host/host.ts", "need.gpus.every((id) => space.gpus.includes(id))", "true"],
    ["ignores memory", "core/host/host.ts", "need.memoryBytes <= space.memoryBytes &&", ""],
    ["ignores CPUs", "core/host/host.ts", "need.cpus <= space.cpus &&", ""],
    ["ignores priority", "core/stack/table.ts", "100 - job.spec.priority", "0"],
    ["ignores a job's fleets", "core/queue/host-room.ts", "!fleets.includes(fleet)", "false"],
    ["ignores a job's market", "core/queue/host-room.ts", "accepts(demand, own, instance) &&", ""],
    ["counts written disk twice", "core/host/host.ts", " + (reservedBytesWritten ?? 0)", ""],
    ["is not told of freed room", "control/hosts/sync.ts", "if (changed) await queues.dispatch({ hosts: [host.name] });", ""],
    ["places a job by the spot policy of a like job ahead of it", "core/queue/host-room.ts", "JSON.stringify([request, fleets, instance, privileged,", "JSON.stringify([request, fleets, privileged,"],
    ["counts unreserved writes as free disk", "shim/attempt/attempt.ts", "Math.min(workload.disk.currentBytes, workload.plan.diskBytes)", "workload.disk.currentBytes"],
  ],
  retries: [
    ["makes one that nobody asked for", "core/job/retry.ts", "retry?.events.includes(event) ||", "true ||"],
    ["makes one too many", "core/job/retry.ts", "spent >= (retry", "spent > (retry"],
    ["never grows memory", "core/job/retry.ts", "{ ...job.grown, memoryBytes }", "job.grown"],
    ["grows past the most", "core/job/retry.ts", "/ MiB) * MiB, maxBytes)", "/ MiB) * MiB, 2 * maxBytes)"],
    ["keeps the old disk limit", "core/queue/sizing.ts", "limit && Math.max(limit, diskBytes)", "limit"],
    ["skips the pause", "core/job/lifecycle.ts", "now + move.delayMs, now", "now, now"],
    ["does not resume after a reclaim", "core/job/retry.ts", "(resumes || isFalseStart(attempt))) return again(\"elsewhere\")", "true) return end"],
    ["takes a started command for a false start", "core/job/step-outcome.ts", "if (hasReached(stage, \"created\")) return \"run\";", ""],
    ["forgets growth on a plain retry", "core/job/retry.ts", "delayMs = 0, grown = job.grown): Move", "delayMs = 0, grown: Job[\"grown\"] = {}): Move"],
    ["counts retry.duration from the latest attempt", "core/job/retry.ts", "Date.parse(job.submittedAt)", "Date.parse(attempt.placedAt)"],
  ],
  stops: [
    ["a stop does nothing", "control/api/jobs.ts", "(latest) => stopRequested(latest, clock.now())", "(latest) => latest"],
    ["a stop does not reach a running job", "control/hosts/check.ts", "!isOpen || job?.stopRequestedAt", "!isOpen"],
    ["a stop waits for the sweep", "control/api/jobs.ts", "attempt ? queues.check({ hosts: [attempt.host] }) :", ""],
    ["a job that ignores its signal is never killed", "shim/attempt/supervisor.ts", "await send(\"kill\");", ""],
    ["max_duration is not kept", "shim/attempt/supervisor.ts", "if (!over.aborted) await interrupt(\"max_duration\", false);", ""],
    ["starts the grace again after a shim restart", "shim/attempt/supervisor.ts", "interruption.at + grace - clock.now()", "grace"],
  ],
  verdicts: [
    ["a kill for memory is a plain exit", "shim/attempt/meter.ts", "evidence.memory.kills[source] = kills;", ""],
    ["a full /dev/shm is a plain exit", "core/verdict/judge.ts", "filledShm(facts) ??", ""],
    ["a stopped job is judged by its exit code", "core/verdict/judge.ts", "return stopped(facts, interruption);", "return exited(facts);"],
    ["a shutdown is not noticed", "shim/attempt/supervisor.ts", "(await attempt.isShuttingDown())", "false"],
    ["an incomplete output is a success", "core/verdict/outputs.ts", "failed.length + incomplete.length === 0", "true"],
    ["one failed dial loses a host", "core/limits.ts", "failedDials: 5", "failedDials: 1"],
    ["a reclaim is a lost host", "control/instances/ending.ts", "reason: isReclaimed ? \"spot_interrupted\" : \"host_lost\"", "reason: \"host_lost\""],
    ["lets max_duration outrank a kill for memory", "core/verdict/judge.ts", "if (overLimit) return overLimit;", "if (overLimit && interruption?.by !== \"max_duration\") return overLimit;"],
  ],
  "Berth's own trouble": [
    ["a throttled step ends its attempt", "control/ports/passing-trouble.ts", "isThrottlingError(Object(error)) ||", ""],
    ["a step that has waited for long ends its attempt", "control/jobs/steps.ts", "PASSING_ERRORS.includes(error) ||", ""],
    ["a throttled transfer request is the job's fault", "control/hosts/transfer-requests.ts", "await services.jobs.get(jobIdOf(attemptId));", "await services.jobs.get(jobIdOf(attemptId)).catch(() => undefined);"],
    ["a busy bucket fails a transfer", "shim/files/retry-pauses.ts", "!(error instanceof StoreBusy)", "true"],
    ["a throttled launch is a failed one", "core/capacity/launch-history.ts", "isShortage(fault) || fault.kind === \"throttled\"", "isShortage(fault)"],
  ],
  sweep: [
    ["adopts no attempt", "control/sweep/health.ts", "await inParallel(unfinished, (job) => adoptIfOverdue(services, job, executionsLost));", ""],
    ["sends no hint", "control/sweep/health.ts", "if (queued.length > 0 || services.cloud) await", "if (false) await"],
    ["checks no host", "control/sweep/health.ts", "const names = await hosts.names();", "const names = [];"],
    ["overlooks an execution that was lost between two dials", "control/jobs/steps.ts", "return outcome ? unparked(", "return false ? unparked("],
    ["leaves a stray instance", "control/sweep/instances.ts", "await cloud.ec2.terminate(seen.id);", ""],
    ["leaves an empty slot", "control/sweep/instances.ts", "if (empty.length === 0) return;", "return;"],
    ["leaves an execution parked", "control/hosts/sync.ts", "await wakeStep(services, attempt);", ""],
    ["counts failed checks that are close together", "core/host/host.ts", "timeouts.offlineDialSpacingMs : timeouts.dialSpacingMs", "timeouts.offlineDialSpacingMs : timeouts.redialSeconds"],
  ],
  shim: [
    ["starts a command again after a crash", "shim/attempt/attempt.ts", "this.#run(workload, \"resume\")", "this.#run(workload, \"run\")"],
    ["keeps an attempt's folder", "control/hosts/sync.ts", "link.call(host, \"forget\", { attemptId })", "Promise.resolve()"],
    ["starts a job without its secrets", "shim/attempt/attempt.ts", "if (plan.hasSecrets && !this.#secretEnv) throw new NeverStarted();", ""],
    ["restores no output", "core/files/blobs.ts", "job.attempts.slice(0, attempt.number - 1)", "[]"],
    ["does not keep a disk limit", "shim/attempt/supervisor.ts", "return interrupt(\"disk_limit\", true);", "return;"],
    ["does not ring", "shim/shim.ts", "this.#options.doorbell?.ring(about);", ""],
    ["drops the end of a log", "control/hosts/sync.ts", "await storeLog(services, host, report);", "if (report.stage !== \"ended\") await storeLog(services, host, report);"],
    ["shows a reader only the stored log", "control/hosts/live-log.ts", "if (!host || host.silence)", "if (true)"],
    ["drops the outputs of a job ended at its disk limit", "shim/attempt/attempt.ts", "if (force && by === \"user\") this.#abandoned.abort();", "if (force) this.#abandoned.abort();"],
  ],
  instances: [
    ["an idle one stays", "core/capacity/scale-in.ts", "idleMs >= limitMs &&", "false &&"],
    ["an idle one goes at once", "core/capacity/scale-in.ts", "idleMs >= limitMs &&", "idleMs >= 0 &&"],
    ["a fleet passes its most", "core/capacity/ledger.ts", "(nodes.max ?? Number.POSITIVE_INFINITY) -", "(nodes.max ?? Number.POSITIVE_INFINITY) + 1 -"],
    ["a fleet is not kept at its least", "core/queue/placement.ts", "scaler.keepWarm();", ""],
    ["a repeated launch has a new token", "control/instances/launch.ts", "cloud.ec2.launch(request)", "cloud.ec2.launch({ ...request, clientToken: String(Math.random()) })"],
    ["a spot notice is not passed on", "control/hosts/check.ts", "host.instance?.noticeAt !== undefined", "false"],
    ["one that fails to boot is waited for", "control/instances/reconcile.ts", "const isLate = clock.now()", "const isLate = false && clock.now()"],
    ["restarts the idle time when an idle host's health changes", "core/host/host.ts", "const isEmptied = kept.length === 0 && !isIdle(record);", "const isEmptied = kept.length === 0;"],
    ["carries launch failures over to a job's next attempt", "core/job/lifecycle.ts", "    attempts,\n    launches: NO_LAUNCHES,", "    attempts,\n    launches: job.launches,"],
  ],
};

export const MUTANTS = Object.entries(BY_SUBJECT).flatMap(([subject, rows]) =>
  rows.map(([name, file, from, to]) => ({ subject, name, file, from, to })),
);

export const titleOf = ({ subject, name }) => `${subject}: ${name}`;
