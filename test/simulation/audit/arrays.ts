// No index of an array is lost or run twice, its counts are exact, its concurrency is never passed, and what is removed
// goes. Each child is also an ordinary job, which the rest of the audit holds to every other rule.
import { GiB, SECOND } from "../../../core/units.ts";
import { itemOf } from "../users/arrays.ts";
import { addJob } from "../users/jobs.ts";
import { isHeldBack } from "./graphs.ts";

/** For a child's news to reach its parent, and for the parent to act on it. */
const NEWS_MS = 10 * SECOND;
const ITEMS_FILE = "/tmp/berth-items";
const LEAST_WITNESSES = 3;

const hasSucceeded = (child) => child?.record.state === "succeeded";

/** The child that holds the result for an index: the array's own, or an earlier one's if that one had succeeded. */
function holderOf(array, index) {
  const earlier = array.source && holderOf(array.source, index);
  return hasSucceeded(earlier) ? earlier : array.children.get(index);
}

const isOwnIndex = (array, index) =>
  index < array.count && !(array.source && hasSucceeded(holderOf(array.source, index)));

const indexesOf = ({ count }) => Array.from({ length: count }, (_, index) => index);

export class ArrayAudit {
  constructor(world) {
    this.world = world;
  }

  get unfinished() {
    return this.world.arrays.filter(({ record }) => !record?.verdict);
  }

  sawParent(record) {
    const array = this.#arrayOf(record);
    const before = array.record;
    if (before && before.id !== record.id) return this.#fail("startedTwice", array, "has two records");
    array.record = record;
    this.world.audit.graphs.sawRecord(record, before);
    array.total ??= indexesOf(array).filter((index) => isOwnIndex(array, index)).length;
    if (before?.verdict && before.verdict.reason !== record.verdict?.reason)
      this.#fail("wrongVerdicts", array, "had a second ending");
    if (record.verdict && !before?.verdict) this.#checkEnding(array);
  }

  /** Gives the job that the record is of, which is added to the world when it is first written. */
  sawChild(record) {
    const array = this.#arrayOf(record);
    const job = this.world.audit.jobsById.get(record.id) ?? this.#addChild(array, record);
    if (record.attempts.length === 0 && record.grown.memoryBytes) this.#checkLearned(array, job, record.grown);

    array.holding ??= new Set();
    if (record.attempts.some(({ verdict }) => !verdict)) array.holding.add(job);
    else array.holding.delete(job);
    if (array.holding.size > array.concurrency) this.#fail("overcommitted", array, "has passed its concurrency");

    if (record.verdict && !job.record?.verdict) {
      array.ended = (array.ended ?? 0) + 1;
      array.failed = (array.failed ?? 0) + Number(record.state === "failed");
      array.hasFoundNoHost ||= record.state === "failed" && record.attempts.length === 0 && !isHeldBack(record);
      if (array.failed > array.maxFailures && !array.isOverFailures) this.#stopAll(array, { isOverFailures: true });
    }
    return job;
  }

  sawStopAsked(array) {
    array.isStopAsked = true;
    array.stopAskedAt ??= this.world.time.now();
    for (const child of array.children.values()) child.stopAskedAt ??= array.stopAskedAt;
  }

  sawStopTaken(array) {
    this.#stopAll(array, {});
  }

  checkContainer({ job, attemptId, env, files }) {
    const { array, childIndex: index } = job;
    const { count, list, chunk } = array;
    const wanted = {
      BERTH_INDEX: String(index),
      BERTH_COUNT: String(count),
      BERTH_ITEM: list && !chunk ? itemOf(array, index) : undefined,
    };
    const lines = chunk && indexesOf({ count: chunk }).map((place) => `${itemOf(array, index * chunk + place)}\n`);
    if (Object.entries(wanted).some(([name, value]) => env[name] !== value) || files[ITEMS_FILE] !== lines?.join(""))
      this.#fail("wrongData", array, `started ${attemptId} with another child's index or items`);
  }

  /** `outputs` is what the API lists for a finished array. */
  sawOutputs(array, outputs) {
    for (const index of indexesOf(array)) {
      const { attempts = [] } = holderOf(array, index)?.record ?? {};
      const { id, outputs: [output] = [] } =
        attempts.findLast((one) => (one.outputs[0]?.state ?? "failed") !== "failed") ?? {};
      const isListed = outputs.some((one) => one.index === index && one.sha256 === output?.sha256);
      if (output?.state === "kept" && !(isListed && this.world.bucket.get(`outputs/v1/${id}/0-0`)))
        this.#fail("wrongData", array, `has lost the output of index ${index}`);
    }
  }

  /** `outcomes` is what the API gives for a finished array, as the page's grid shows it. */
  sawOutcomes(array, { outcomes }) {
    for (const index of indexesOf(array)) {
      const shown = Object.keys(outcomes).filter((name) =>
        outcomes[name].some(([first, last]) => first <= index && index <= last),
      );
      const wanted = isOwnIndex(array, index) ? array.children.get(index)?.record.verdict.reason : "inherited";
      // A child that was never made has one of the reasons that the array has counted.
      const isRight = wanted
        ? shown[0] === wanted
        : shown[0] !== "completed" && shown[0] in array.record.progress.ended;
      if (shown.length !== 1 || !isRight) this.#fail("wrongData", array, `shows index ${index} as [${shown}]`);
    }
  }

  /** The states that must pass, each with how long it may last: see deadlines.ts. */
  *states() {
    for (const array of this.unfinished.filter((one) => one.record && !this.world.audit.graphs.isWaiting(one))) {
      const { record, children, ended = 0, holding, total, concurrency = Infinity } = array;
      const open = children.size - ended;
      const isMaking = children.size < total && !array.stopAskedAt && !array.hasFoundNoHost;
      if (open === 0) yield [`${record.id} has had no unfinished child after its first ${ended}`, NEWS_MS];
      else if (isMaking && open === holding.size && open < concurrency)
        yield [`${record.id} has had no child waiting after its first ${children.size}`, NEWS_MS];
    }
  }

  /** What is left of removed arrays, apart from what a rerun still needs. */
  leftovers() {
    const { arrays, table, bucket } = this.world;
    const isNeeded = (array) => arrays.some((other) => other.source === array && (!other.isRemoved || isNeeded(other)));
    return arrays.flatMap((array) => {
      if (!array.isRemoved) return [];
      const isKept = (child) => isNeeded(array) && hasSucceeded(child);
      const objects = [...array.children.values()].flatMap((child) =>
        child.record.attempts.flatMap(({ id }) => [
          ...bucket.keysUnder(`logs/v1/${id}/`),
          ...(isKept(child) ? [] : bucket.keysUnder(`outputs/v1/${id}/`)),
        ]),
      );
      const kinds = ["job", "spec", "attempt", "outcomes"];
      const items = isNeeded(array)
        ? [...array.children.values()]
            .flatMap((child) => (isKept(child) ? [] : `job#${child.id}`))
            .filter((key) => table.items.has(key))
        : [...table.items.keys()].filter((key) => kinds.some((kind) => key.startsWith(`${kind}#${array.id}`)));
      return [...objects, ...items].map((key) => ({ kind: "stuck", what: `${key}, of a removed array,` }));
    });
  }

  #arrayOf(record) {
    return (
      this.world.audit.graphs.memberOf(record) ??
      this.world.arrays.find(({ number }) => `${number}` === record.spec.env.ARRAY)
    );
  }

  #addChild(array, { id, index, state }) {
    if (array.children.has(index) || !isOwnIndex(array, index))
      this.#fail("startedTwice", array, `made a child for index ${index}, which needed none`);
    if (array.record.verdict) this.#fail("wrongAttempts", array, "made a child after its end");
    const { stopAskedAt, stopTakenAt } = array;
    if (state === "queued" && this.world.time.now() > stopTakenAt + NEWS_MS && !this.world.faults.excusesDelay)
      this.#fail("late", array, "made a child long after it was stopped");
    const job = addJob(this.world, {
      ...array.traits,
      ...array.deedsOf(index),
      array,
      childIndex: index,
      id,
      stopAskedAt,
    });
    if (stopTakenAt) job.stopTakenAt = this.world.time.now();
    array.children.set(index, job);
    this.world.audit.jobsById.set(id, job);
    return job;
  }

  #stopAll(array, why) {
    const now = this.world.time.now();
    Object.assign(array, why, { stopAskedAt: array.stopAskedAt ?? now, stopTakenAt: array.stopTakenAt ?? now });
    for (const child of array.children.values()) {
      child.stopAskedAt ??= now;
      child.stopTakenAt ??= now;
    }
  }

  /** A child may start larger than its file says only if several of those that have ended were that large. */
  #checkLearned(array, job, { memoryBytes }) {
    if (job.memoryGiB * GiB === memoryBytes) return;
    const wasAsLarge = ({ record }) => record?.verdict && record.attempts.at(-1)?.reserved.memoryBytes >= memoryBytes;
    if ([...array.children.values()].filter(wasAsLarge).length < LEAST_WITNESSES)
      this.#fail("wrongAttempts", array, "has learned a size from too few children");
    Object.assign(job, { memoryGiB: memoryBytes / GiB, kind: undefined });
    this.world.reached("array: size learned");
  }

  #checkEnding(array) {
    const { children, total, record, isStopAsked } = array;
    this.world.reached(`verdict: ${record.verdict.reason}`);
    if (children.size > (array.ended ?? 0)) return this.#fail("wrongVerdicts", array, "ended before its children had");
    const unmade = total - children.size;
    // audit/graphs.ts checks an ending that a dependency has brought about.
    if (isHeldBack(record)) return;
    const hasLostLead = array.node?.needs.some(({ node, sameIndex }) => {
      const other = array.run.members.get(node.name);
      // An array with no children to run can end before the other steps of its pipeline have been made.
      return sameIndex && other?.record.verdict && other.children.size < other.total;
    });
    if (unmade > 0 && !array.stopAskedAt && !array.hasFoundNoHost && !hasLostLead)
      this.#fail("lost", array, `never ran ${unmade} of its children`);

    const counts = {};
    for (const { record: child } of children.values())
      counts[child.verdict.reason] = (counts[child.verdict.reason] ?? 0) + 1;
    const { ended } = record.progress;
    const extras = Object.keys({ ...counts, ...ended }).map((reason) => (ended[reason] ?? 0) - (counts[reason] ?? 0));
    const isExact = extras.filter(Boolean).join() === String(unmade || "") && ended.completed === counts.completed;
    if (!isExact || record.progress.total !== total)
      this.#fail(
        "wrongData",
        array,
        `counts ${JSON.stringify(ended)}, and its ${total} children are ${JSON.stringify(counts)}`,
      );
    const possible =
      (ended.completed ?? 0) + (ended.skipped ?? 0) === total
        ? ["completed"]
        : isStopAsked
          ? ["stopped", "children_failed"]
          : ["children_failed"];
    if (!possible.includes(record.verdict.reason))
      this.#fail("wrongVerdicts", array, `ended as ${record.verdict.reason}`);
  }

  #fail(kind, array, what) {
    this.world.audit.fail(kind, `The array ${array.record?.id} ${what}.`);
  }
}
