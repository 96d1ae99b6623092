// Adds charges to the daily totals, exactly once. Any number of these may run at once, and each may die anywhere.
//
// One record names the charges of the current batch. Each item of totals notes the batch's number as it takes its part, and
// only after all of them have are the charges marked as counted. The next batch cannot begin before that.
import type { ChargeRecord } from "../../core/cost/charge.ts";
import { additionsOf, type ChargeBatch, NO_TOTALS, withChargeBatch } from "../../core/cost/totals.ts";
import { eachOf } from "../../core/each-of.ts";
import { batchSizes, timeouts } from "../../core/limits.ts";
import { CHARGES } from "../../core/stack/table.ts";
import { epochSeconds } from "../../core/units.ts";
import { inParallel } from "../in-parallel.ts";
import type { Services } from "../ports/services.ts";
import { shareOf } from "../sweep/long-lists.ts";
import { skipUnreadable } from "../unreadable.ts";

/** These writes share one key of an index, and the table's capacity, with the jobs that are ending. */
const MARKS_AT_ONCE = 4;

export async function countCharges(services: Services): Promise<void> {
  const { costs } = services;
  for (let batches = 0; batches < batchSizes.chargeBatches; batches++) {
    const { ids: listed, isWhole } = await shareOf(services, CHARGES, batchSizes.charges);
    if (listed.length === 0) return;
    const last = await costs.batch();
    const isUnfinished = last.ids.length > 0;
    // They are read after the batch's record. If that has not changed since, no other batch can have counted them.
    const found = await costs.charges.getAll(isUnfinished ? last.ids : listed, skipUnreadable(services));
    const charges = found.filter(({ charge }) => charge);
    const batch = isUnfinished ? last : await beginBatch(services, last, charges);
    if (!batch) return;
    await finishBatch(services, batch, charges);
    if (!isUnfinished && isWhole) return;
  }
}

/** Gives nothing if there is nothing to count, or if somebody else has begun another batch. */
async function beginBatch({ costs }: Services, last: ChargeBatch, charges: ChargeRecord[]) {
  if (charges.length === 0) return undefined;
  const [number, ids] = [last.number + 1, charges.map(({ id }) => id)];
  const after = await costs.changeBatch((latest) =>
    latest.number === last.number ? { ...latest, number, ids } : latest,
  );
  return after.number === number && after.ids.join() === ids.join() ? after : undefined;
}

/** If some of the batch's charges are already marked, every item has its number, and so none takes the rest again. */
async function finishBatch(services: Services, { number }: ChargeBatch, charges: ChargeRecord[]): Promise<void> {
  const { costs, clock } = services;
  await inParallel([...additionsOf(charges.flatMap(({ charge }) => charge ?? []))], ([id, added]) =>
    costs.totals
      .upsert(id, NO_TOTALS, (before) => withChargeBatch(before, number, added))
      .catch(skipUnreadable(services)),
  );
  const expiresAt = epochSeconds(clock.now() + timeouts.countedChargeMs);
  const counted = (latest: ChargeRecord) => (latest.charge ? { ...latest, charge: undefined, expiresAt } : latest);
  await eachOf(charges, (record) => costs.charges.update(record.id, counted, record), MARKS_AT_ONCE);
  await costs.changeBatch((latest) =>
    latest.number === number && latest.ids.length > 0 ? { ...latest, ids: [] } : latest,
  );
}
