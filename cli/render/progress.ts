// What `run` says while it waits, all on stderr: a line for each thing that happens and, on a terminal, one more that
// keeps moving until the job's own output begins.
import { createLogUpdate } from "log-update";
import type { LogChunk } from "../../core/api.ts";
import type { AttemptView, JobView } from "../../core/job.ts";
import type { PullProgress } from "../../core/protocol.ts";
import { describeRoom } from "../../core/sizing.ts";
import { counted, formatDuration, formatSize, SECOND } from "../../core/units.ts";
import { colorsFor, plain, verdictLines } from "./text.ts";

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const BAR_WIDTH = 20;
/** How often a pipe is told of a pull's progress. */
const PLAIN_PROGRESS_MS = 5 * SECOND;

export class Progress {
  readonly #stream = process.stderr;
  readonly #colors = colorsFor(process.stderr);
  readonly #live = process.stderr.isTTY ? createLogUpdate(process.stderr, { showCursor: true }) : undefined;
  readonly #said = new Set<string>();
  #phase = { state: "", since: 0 };
  #attemptId = "";
  #waiting = "";
  #progressAt = Date.now();
  #showing = false;
  #midLine = false;

  update(job: JobView, attemptNumber: number): void {
    const attempt = job.attempts[attemptNumber - 1];
    const ended = job.attempts[attemptNumber - 2];
    if (ended?.verdict && (attempt || !job.verdict)) {
      this.#once(
        `${ended.id} ended`,
        `Attempt ${ended.number} ended as ${ended.verdict.reason}. ${ended.verdict.message}`,
      );
    }
    if (attempt) this.#tellOf(job, attempt);

    const waiting = job.waiting?.reason === "dispatch" ? "" : (job.waiting?.message ?? "");
    if (waiting && waiting !== this.#waiting) this.say(waiting);
    this.#waiting = waiting;
    const progress = job.state === "pulling" ? attempt?.pull.progress : undefined;
    if (this.#live) this.#showPhase(job, progress);
    else if (progress && Date.now() - this.#progressAt >= PLAIN_PROGRESS_MS) {
      this.#progressAt = Date.now();
      this.say(`Pulled ${pulled(progress)}.`);
    }
  }

  /** Call before writing the job's own output. */
  makeWayFor(chunk: LogChunk): void {
    // Output can outrun the news of the start.
    this.#once(`${this.#attemptId} started`, "The command started.");
    this.#clear();
    if (chunk.stream === "stderr" || (chunk.stream === "stdout" && process.stdout.isTTY)) {
      this.#midLine = Buffer.from(chunk.data.slice(-4), "base64").at(-1) !== 0x0a;
    }
  }

  say(message: string): void {
    this.#print(this.#colors.dim(`berth: ${plain(message)}`));
  }

  conclude(job: JobView): void {
    if (job.verdict) this.#print(verdictLines(job, job.verdict, this.#colors).join("\n"));
  }

  #tellOf(job: JobView, { id, number, host, runtime, reserved, timeline }: AttemptView): void {
    const subject = number === 1 ? "Placed" : `Attempt ${number} was placed`;
    this.#once(id, `${subject} on ${host}, with ${describeRoom(reserved, job.spec.resources)}.`);
    if (runtime === "process") {
      const where = job.spec.workingDir ?? "an empty folder";
      this.#once("no image", `It has no image, so it runs directly on the host, with no isolation, in ${where}.`);
    }
    // The verdict tells of the exit.
    for (const { at, kind, message } of timeline) {
      if (kind !== "exited") this.#once(kind === "started" ? `${id} started` : `${id} ${at} ${message}`, message);
    }
    this.#attemptId = id;
  }

  #showPhase({ state, verdict }: JobView, progress: PullProgress | undefined): void {
    if (state !== this.#phase.state) this.#phase = { state, since: Date.now() };
    if (state === "running" || verdict || this.#midLine) {
      this.#clear();
      return;
    }
    const elapsed = Date.now() - this.#phase.since;
    const spinner = this.#colors.cyan(SPINNER[Math.floor(elapsed / 100) % SPINNER.length]);
    const filled = progress?.totalBytes ? Math.round((BAR_WIDTH * progress.doneBytes) / progress.totalBytes) : 0;
    const bar = progress?.layers ? ` ${"█".repeat(filled).padEnd(BAR_WIDTH, "░")} ${pulled(progress)}` : "";
    this.#live?.(`${spinner} ${state}${bar} ${this.#colors.dim(elapsed < SECOND ? "" : formatDuration(elapsed))}`);
    this.#showing = true;
  }

  #once(key: string, message: string): void {
    if (!this.#said.has(key)) this.say(message);
    this.#said.add(key);
  }

  #print(text: string): void {
    this.#clear();
    this.#stream.write(`${this.#midLine ? "\n" : ""}${text}\n`);
    this.#midLine = false;
  }

  #clear(): void {
    if (this.#showing) this.#live?.clear();
    this.#showing = false;
  }
}

const pulled = ({ doneBytes, totalBytes, layers, layersDone }: PullProgress) =>
  `${formatSize(doneBytes)} of ${formatSize(totalBytes)}, ${layersDone} of ${counted(layers, "layer")} unpacked`;
