// What the table holds, by the manual's description of its items.
import { DAY, epochSeconds, KiB } from "../../../core/units.ts";

/** Room for one attempt with a full timeline and all its usage. No job of a seed has a large spec or verdict. */
const JOB_ITEM_BYTES = 8 * KiB;
const PARENT_ITEM_BYTES = 80 * KiB;

/** A job may be removed during an upgrade. These items are in no index, and the old functions never ask for their keys. */
const ITEMS_OF_REMOVAL = /^(advance|deleted)#/;

export function checkItem({ audit, oldFunctions }, key, text = "{}") {
  if (!text.includes('"format":2')) return;
  if (oldFunctions.mayRun && !ITEMS_OF_REMOVAL.test(key))
    audit.fail("lost", `${key} is in format 2, while a function that cannot read it may run.`);
  // An array lists its open children, and one item has all the steps of a pipeline until they are made.
  if (text.length > (/"progress":\{"total"|"steps":\[/.test(text) ? PARENT_ITEM_BYTES : JOB_ITEM_BYTES))
    audit.fail("wrongData", `${key} has grown to ${text.length} bytes.`);
  if (JSON.parse(text).attempts?.length > 1) audit.fail("wrongData", `${key} holds an earlier attempt.`);
}

/** A job with its spec and all its attempts, from what its own item holds. */
export function wholeJob({ table }, item) {
  if (item.format === 1) return item;
  // One deletion may note its progress just after another has deleted the parts. The item must still be gone by the end.
  if (item.removal && !item.spec && !table.items.has(`spec#${item.id}`)) return undefined;
  const partAt = (key) => JSON.parse(table.items.get(key).record).part;
  const earlier = Array.from({ length: item.earlierAttempts ?? 0 }, (_, n) => partAt(`attempt#${item.id}#${n + 1}`));
  return {
    ...item,
    spec: item.spec ?? partAt(`spec#${item.step ? item.id : (item.parent ?? item.id)}`),
    attempts: [...earlier, ...item.attempts],
  };
}

/** Whether a queued job is indexed as format 1 had it, by priority and age alone. */
export const hasOldKeys = ({ table }, { record }) => /^\d+#/.test(table.items.get(`job#${record.id}`).rank);

export function checkCompressedItem({ audit, oldFunctions }, key) {
  // The old functions never read the items of teams and usage, whatever their form.
  if (oldFunctions.mayRun && /^(job|host)#/.test(key))
    audit.fail("lost", `${key} is compressed, while a function that cannot read it may run.`);
}

export function checkTombstone({ audit, oldFunctions, time }, { pk, expiresAt }) {
  if (oldFunctions.mayRun) audit.fail("lost", `${pk} is a tombstone, while a function that cannot read it may run.`);
  if (!(expiresAt < epochSeconds(time.now() + DAY))) audit.fail("stuck", `The tombstone ${pk} does not expire soon.`);
}
