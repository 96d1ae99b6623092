// The intervals and time limits that shape what the shim does. A short wait for one call stands beside that call instead.
import { DAY, HOUR, MINUTE, SECOND } from "../core/units.ts";

export const timing = {
  /** How often an attempt's memory and /dev/shm are looked at. */
  sampleMs: 100,
  /** A job can take a gigabyte a second, so this is what the watchdog may let it overshoot by. */
  watchdogMs: 40,
  /** Each report of usage is a write to the job's record, so they thin out as the job goes on. */
  usageReportMs: { first: 2 * SECOND, most: 1 * MINUTE },
  /** Between measurements of a job's files. A costly one is also spaced to a tenth of the time. */
  writesMs: { first: 1 * SECOND, limited: 1 * SECOND, unlimited: 10 * SECOND },
  /** Output and pull progress are gathered this long before they count as news. */
  logFlushMs: 50,
  progressMs: 250,
  transferProgressMs: 1 * SECOND,
  /** The pause before each further try at moving an archive. */
  transferRetryMs: [1 * SECOND, 4 * SECOND, 15 * SECOND],
  /** The same for one part of an output on its way to S3: about eight minutes in all. */
  partRetryMs: [0.2, 1, 2, 4, 8, 15, 30, 60, 120, 240].map((seconds) => seconds * SECOND),
  /** The pauses come to about a day while S3 answers 429 or 5xx, and to an hour while connections to it break or stall. */
  troubledStore: { firstMs: 1 * SECOND, longestMs: 1 * MINUTE, triesIfBusy: 2900, triesIfBroken: 125 },
  /** How long reading an output may yield nothing, as on a volume whose server has gone. */
  readStallMs: 5 * MINUTE,
  /** How long the engine may take to be sent one archive, which in local mode includes any time that the laptop sleeps. */
  placeMs: 1 * DAY,
  /** One write of a log to S3. It is less than the control plane waits for the answer. */
  sendLogMs: 20 * SECOND,
  /** How often `shim enter` checks that its job still runs. */
  attachPollMs: 500,
  /** The engine's `oom` event can come after the container's exit. */
  lateOomMs: 1 * SECOND,
  /** How long a job may outlive SIGKILL before its end is called unconfirmed. */
  confirmKillMs: 15 * SECOND,
  /** The engine reports progress every 512 KiB at most, so this spares any pull faster than 9 KiB a second. */
  pullStallMs: 1 * MINUTE,
  pullMs: 4 * HOUR,
  enginePingMs: 5 * SECOND,
  engineCallMs: 2 * MINUTE,
  /** A removal that takes longer goes on in the engine, and is asked for again. */
  removeMs: 20 * SECOND,
  /** How long a running job waits for its engine to come back. Without live-restore a restart has ended it anyway. */
  engineReturnMs: { liveRestore: 10 * MINUTE, otherwise: 10 * SECOND },
  /** How long queued jobs wait for an engine that has gone from the local host, which needs none for other jobs. */
  engineExpectedMs: 2 * MINUTE,
  /** Between readings of an engine's settings. They are also read whenever the engine is seen to have restarted. */
  engineFactsMs: 1 * MINUTE,
  /** Between looks at the host, and between tries at removing what an attempt left. */
  upkeepMs: 3 * SECOND,
  /** Between tries at putting right what the host's warnings name. */
  warningsMs: 30 * SECOND,
  /** nvidia-smi can take a second of CPU on a large host. */
  gpusMs: 30 * SECOND,
  /** Between samples of a job's GPUs. They come faster at first, when a model that is too large fills its card. */
  gpuSampleMs: { first: 1 * SECOND, most: 10 * SECOND },
  /** A create that timed out can still finish, after its attempt has been cleared away. */
  straySweepMs: 2 * MINUTE,
  /** A job that prints faster than its log is fetched is made to wait, unless nobody has fetched for this long. */
  logReaderMs: 10 * SECOND,
  /** How long after a reader's last call a log counts as followed. */
  followedMs: 10 * SECOND,
  /** How long the end of a log stands still for a reader who reads until a page is empty. It is several calls long. */
  frozenLogEndMs: 3 * SECOND,
  doorbell: {
    /** The least time between two rings. */
    spacingMs: 500,
    /** The same for mere progress, as a multiple of how long the last ring waited for its sync. */
    progressSpacing: { leastMs: 1 * SECOND, timesLastWait: 10 },
    requestMs: 10 * SECOND,
    /** How long a ring waits for its sync before the next try, and the most that a refused one does. */
    answerMs: 15 * SECOND,
    refusedMs: 5 * SECOND,
    tries: 3,
    /** More than the minute between two sweeps, and less than the 80 s in which five dials can fail. */
    heartbeatMs: 75 * SECOND,
  },
  /** How long a shim may take to greet, and to exit when asked. Together, less than the control plane waits. */
  stuckShimMs: { greeting: 20 * SECOND, exit: 3 * SECOND },
  /** How long a shim that is asked to exit waits for the first states of its newest attempts to be written. */
  firstWriteMs: 2 * SECOND,
  /** How long the copy of an array's files is kept after its last child here has gone. */
  sharedInputMs: 1 * MINUTE,
  /** Far longer than any order can be in flight. */
  tombstoneMs: 1 * DAY,
} as const;
