// Idempotency keys on dynalite, which leaves expired items in the table as DynamoDB may.
import { DeleteCommand } from "@aws-sdk/lib-dynamodb";
import { expect, it } from "vitest";
import { JobTable } from "../../adapters/store/jobs.ts";
import { systemClock } from "../../core/clock.ts";
import { DAY, epochSeconds } from "../../core/units.ts";
import { memoryTable } from "../support/memory-table.ts";

it("ties an expired key to the new job, even if DynamoDB deletes the key while it is being replaced", async () => {
  const table = await memoryTable(systemClock);
  const useKey = async (jobId, lifeMs) => {
    const record = { format: 1, revision: 0, jobId, fingerprint: "same", expiresAt: epochSeconds(Date.now() + lifeMs) };
    return (await new JobTable(table).useIdempotencyKey("key", record)).jobId;
  };
  await useKey("first", -DAY);

  let deletions = 0;
  const deleteBeforeReplacement = (next) => async (args) => {
    const { Item } = args.input;
    if (Item?.revision === 1) {
      deletions++;
      await table.client.send(new DeleteCommand({ TableName: table.name, Key: { pk: Item.pk } }));
    }
    return next(args);
  };
  table.client.middlewareStack.add(deleteBeforeReplacement, { step: "initialize" });
  expect([await useKey("second", DAY), await useKey("third", DAY), deletions]).toEqual(["second", "second", 1]);
});
