// What a job is given and what it gives back arrive whole: secrets, files, outputs and logs.
import { SECOND } from "../../../core/units.ts";
import { LINE_BYTES, lineOf, linesBy, timeOfLine } from "../hosts/program.ts";
import { INPUT, secretValue } from "../users/jobs.ts";
import { reasonNotToStart } from "./endings.ts";

/** From the moment that a followed job prints a line, until its reader has it. */
const LINE_MS = 3 * SECOND;
const FRAME_HEADER_BYTES = { plain: 8, timed: 14 };

/** A host that is lost takes the end of the log and the outputs with it. */
const mayLoseData = ({ verdict }) => verdict.reason === "host_lost" || verdict.evidence.cause === "reclaimed";

/** A reboot takes the lines that no shim had read. That is allowed only if the verdict tells of the reboot. */
const mayLoseLines = ({ verdict, placedAt }, container) =>
  verdict.evidence.cause === "reboot" && container?.machine.hasMet("reboot", Date.parse(placedAt));

const isRightCount = (count, printed, attempt, container) =>
  count === printed || mayLoseData(attempt) || (count < printed && mayLoseLines(attempt, container));

export function checkContainer({ audit }, { attemptId, job, env, files }) {
  const fail = (what) => audit.fail("wrongData", `${attemptId} started ${what}.`);
  if (reasonNotToStart(job)) fail(`though it should have ended as ${reasonNotToStart(job)}`);
  if (job.secrets.some((name, index) => env[`SECRET_${index}`] !== secretValue(name))) fail("without its secrets");
  if (job.hasFiles && files[INPUT.path] !== INPUT.content) fail("without its files");

  const { attempts } = job.record;
  const earlier = attempts.slice(
    0,
    Math.max(
      0,
      attempts.findIndex(({ id }) => id === attemptId),
    ),
  );
  const checkpoint = earlier.findLast(({ outputs }) => outputs[0] && outputs[0].state !== "failed");
  if (checkpoint?.outputs[0].state === "kept" && files[job.outputs[0]] !== checkpoint.id)
    fail(`without the output of ${checkpoint.id}`);
}

/** For a job that has just become final. */
export function checkStoredData({ audit, bucket }, job) {
  for (const attempt of job.record.attempts) {
    const container = audit.containers.get(attempt.id);
    if (!container?.exit || !attempt.verdict) continue;
    const fail = (what) => audit.fail("wrongData", `${attempt.id} ${what}.`);
    const isKept = attempt.outputs[0]?.state === "kept";
    if (isKept && !bucket.get(`outputs/v1/${attempt.id}/0-0`)?.includes(attempt.id)) fail("has lost its output");
    if (mayLoseData(attempt)) continue;
    if (job.outputs.length > 0 && job.makesOutputs && !isKept) fail("did not keep its output");
    const [stored, printed] = [storedLines(bucket, container), linesBy(container, Infinity)];
    if (!isRightCount(stored, printed, attempt, container)) fail(`printed ${printed} lines, and ${stored} are stored`);
  }
}

/** How many lines the log's pieces hold with no hole. A piece's name gives the offsets of its end and its start. */
function storedLines(bucket, { attemptId, plan }) {
  let end = 0;
  for (const key of bucket.keysUnder(`logs/v1/${attemptId}/`)) {
    const [to, from] = key.split("/").at(-1).split("-").map(Number);
    if (from <= end && bucket.get(key).length === to - from) end = to;
  }
  return end / (FRAME_HEADER_BYTES[plan.timesLog ? "timed" : "plain"] + LINE_BYTES);
}

/** Somebody who follows a job. They must see each line once, in order, and soon. */
export class Reader {
  isFinished = false;
  slowestLineMs = 0;
  /** How many lines of each attempt have come, by its number. */
  #counts = new Map();

  constructor(world, job) {
    Object.assign(this, { world, job });
  }

  saw(attemptNumber, text) {
    const { audit, faults, time } = this.world;
    const { id } = this.job.record.attempts[attemptNumber - 1];
    const first = this.#counts.get(attemptNumber) ?? 0;
    const count = Math.ceil(text.length / LINE_BYTES);
    this.#counts.set(attemptNumber, first + count);
    if (text !== Array.from({ length: count }, (_, index) => lineOf(first + index)).join(""))
      audit.fail("wrongData", `The reader of ${id} expected line ${first}, and got ${text.slice(0, 10)}.`);

    const waitedMs = time.now() - timeOfLine(audit.containers.get(id), first);
    this.slowestLineMs = Math.max(this.slowestLineMs, waitedMs);
    if (waitedMs > LINE_MS && !faults.excusesDelay)
      audit.fail("late", `Line ${first} of ${id} reached its reader after ${waitedMs} ms.`);
  }

  finish() {
    const { audit } = this.world;
    this.isFinished = true;
    for (const attempt of this.job.record.attempts) {
      const container = audit.containers.get(attempt.id);
      const [seen, printed] = [
        this.#counts.get(attempt.number) ?? 0,
        container?.exit ? linesBy(container, Infinity) : 0,
      ];
      if (!isRightCount(seen, printed, attempt, container))
        audit.fail("wrongData", `${attempt.id} printed ${printed} lines, and its reader saw ${seen}.`);
    }
  }
}
