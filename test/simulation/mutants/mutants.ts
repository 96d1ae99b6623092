// Ways to break the product, by subject. Each row is a name, a file, the text to find there, and what to put in its place.

// biome-ignore format: a table
const BY_SUBJECT = {
  placement: [
    ["ignores disk", "core/host.ts", "need.diskBytes <= space.diskBytes &&", ""],
    ["ignores GPUs", "core/host.ts", "need.gpus.every((id) => space.gpus.includes(id))", "true"],
    ["ignores memory", "core/host.ts", "need.memoryBytes <= space.memoryBytes &&", ""],
    ["ignores CPUs", "core/host.ts", "need.cpus <= space.cpus &&", ""],
    ["ignores priority", "core/table.ts", "100 - job.spec.priority", "0"],
    ["ignores a job's fleets", "core/slots.ts", "!fleets.includes(fleet)", "false"],
    ["ignores a job's market", "core/slots.ts", "accepts(wish, own, instance) &&", ""],
    ["counts written disk twice", "core/host.ts", " + (reservedBytesWritten ?? 0)", ""],
    ["is not told of freed room", "functions/hosts/sync.ts", "if (changed) await queues.dispatch({ hosts: [host.name] });", ""],
  ],
  retries: [
    ["makes one that nobody asked for", "core/retry.ts", "retry?.events.includes(event) ||", "true ||"],
    ["makes one too many", "core/retry.ts", "spent >= (retry", "spent > (retry"],
    ["never grows memory", "core/retry.ts", "{ ...job.grown, memoryBytes }", "job.grown"],
    ["grows past the most", "core/retry.ts", "/ MiB) * MiB, maxBytes)", "/ MiB) * MiB, 2 * maxBytes)"],
    ["keeps the old disk limit", "core/sizing.ts", "limit && Math.max(limit, diskBytes)", "limit"],
    ["skips the pause", "core/lifecycle.ts", "now + move.delayMs, now", "now, now"],
    ["does not resume after a reclaim", "core/retry.ts", "(resumes || isFalseStart(attempt))) return again(\"elsewhere\")", "true) return end"],
    ["takes a started command for a false start", "core/outcome.ts", "if (hasReached(stage, \"created\")) return \"run\";", ""],
  ],
  stops: [
    ["a stop does nothing", "functions/api/api.ts", "(latest) => stopRequested(latest, clock.now())", "(latest) => latest"],
    ["a stop does not reach a running job", "functions/hosts/check.ts", "!isOpen || job?.stopRequestedAt", "!isOpen"],
    ["a stop waits for the sweep", "functions/api/api.ts", "attempt ? queues.check({ hosts: [attempt.host] }) :", ""],
    ["a job that ignores its signal is never killed", "shim/attempt/supervisor.ts", "await send(\"kill\");", ""],
    ["max_duration is not kept", "shim/attempt/supervisor.ts", "if (!over.aborted) await interrupt(\"max_duration\", false);", ""],
  ],
  verdicts: [
    ["a kill for memory is a plain exit", "shim/attempt/meter.ts", "evidence.memory.kills[source] = kills;", ""],
    ["a full /dev/shm is a plain exit", "core/judge/judge.ts", "filledShm(facts) ??", ""],
    ["a stopped job is judged by its exit code", "core/judge/judge.ts", "return stopped(facts, interruption);", "return exited(facts);"],
    ["a shutdown is not noticed", "shim/attempt/supervisor.ts", "(await attempt.isShuttingDown())", "false"],
    ["an incomplete output is a success", "core/judge/outputs.ts", "failed.length + incomplete.length === 0", "true"],
    ["one failed dial loses a host", "core/limits.ts", "failedDials: 5", "failedDials: 1"],
    ["a reclaim is a lost host", "functions/cloud/ending.ts", "reason: isReclaimed ? \"spot_interrupted\" : \"host_lost\"", "reason: \"host_lost\""],
  ],
  "Berth's own trouble": [
    ["a throttled step ends its attempt", "functions/passing-trouble.ts", "isThrottlingError(Object(error)) ||", ""],
    ["a step that has waited for long ends its attempt", "functions/steps/steps.ts", "PASSING_ERRORS.includes(error) ||", ""],
    ["a throttled errand is the job's fault", "functions/hosts/errands.ts", "await services.jobs.get(jobIdOf(attemptId));", "await services.jobs.get(jobIdOf(attemptId)).catch(() => undefined);"],
    ["a busy bucket fails a transfer", "shim/cargo/retry-pauses.ts", "!(error instanceof StoreBusy)", "true"],
    ["a throttled launch is a failed one", "core/cloud/waits.ts", "kind === \"throttled\" || kind === \"link\"", "false"],
  ],
  sweep: [
    ["adopts no attempt", "functions/health/health.ts", "await inParallel(unfinished, (job) => adoptIfOverdue(services, job, executionsLost));", ""],
    ["sends no hint", "functions/health/health.ts", "if (queued.length > 0 || services.cloud) await", "if (false) await"],
    ["checks no host", "functions/health/health.ts", "const names = await hosts.names();", "const names = [];"],
    ["leaves a stray instance", "functions/cloud/sweep.ts", "await cloud.ec2.terminate(seen.id);", ""],
    ["leaves an empty slot", "functions/cloud/sweep.ts", "if (empty.length === 0) return;", "return;"],
    ["leaves an execution parked", "functions/hosts/sync.ts", "await wakeStep(services, attempt);", ""],
  ],
  shim: [
    ["starts a command again after a crash", "shim/attempt/attempt.ts", "this.#run(workload, \"resume\")", "this.#run(workload, \"run\")"],
    ["keeps an attempt's folder", "functions/hosts/sync.ts", "link.call(host, \"forget\", { attemptId })", "Promise.resolve()"],
    ["starts a job without its secrets", "shim/attempt/attempt.ts", "if (plan.hasSecrets && !this.#secretEnv) throw new NeverStarted();", ""],
    ["restores no output", "core/blobs.ts", "job.attempts.slice(0, attempt.number - 1)", "[]"],
    ["does not keep a disk limit", "shim/attempt/supervisor.ts", "return interrupt(\"disk_limit\", true);", "return;"],
    ["does not ring", "shim/shim.ts", "this.#options.doorbell?.ring(about);", ""],
    ["drops the end of a log", "functions/hosts/sync.ts", "await storeLog(services, host, report);", "if (report.stage !== \"ended\") await storeLog(services, host, report);"],
    ["shows a reader only the stored log", "functions/hosts/live-log.ts", "if (!host || host.silence)", "if (true)"],
  ],
  instances: [
    ["an idle one stays", "core/cloud/scale-in.ts", "idleMs >= limitMs &&", "false &&"],
    ["an idle one goes at once", "core/cloud/scale-in.ts", "idleMs >= limitMs &&", "idleMs >= 0 &&"],
    ["a fleet passes its most", "core/cloud/ledger.ts", "(nodes.max ?? Number.POSITIVE_INFINITY) -", "(nodes.max ?? Number.POSITIVE_INFINITY) + 1 -"],
    ["a fleet is not kept at its least", "core/placement.ts", "scaler.keepWarm();", ""],
    ["a repeated launch has a new token", "functions/cloud/launch.ts", "cloud.ec2.launch(request)", "cloud.ec2.launch({ ...request, clientToken: String(Math.random()) })"],
    ["a spot notice is not passed on", "functions/hosts/check.ts", "host.instance?.noticeAt !== undefined", "false"],
    ["one that fails to boot is waited for", "functions/cloud/tend.ts", "const isLate = clock.now()", "const isLate = false && clock.now()"],
  ],
};

export const MUTANTS = Object.entries(BY_SUBJECT).flatMap(([subject, rows]) =>
  rows.map(([name, file, from, to]) => ({ subject, name, file, from, to })),
);
