// Local mode writes single items and reads indexes by itself. The results must be exactly those of dynalite's own actions.
import fc from "fast-check";
import { expect, it } from "vitest";
import { tableDefinition } from "../../local/database.ts";
import { Dynalite } from "../../local/dynalite.ts";

const { TableName } = tableDefinition();
const oneOf = fc.constantFrom;
const mapValues = (object, change) =>
  object && Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value)]));

const attributes = fc.record(
  {
    revision: oneOf(0, 1),
    kind: oneOf("job", "host"),
    sortId: oneOf("1", "2"),
    hostRevision: oneOf(0, 1, "digests"),
    jobName: oneOf("job", "host"),
    lane: oneOf("job", "host", ""),
    rank: oneOf("1", "2"),
    queuedRevision: oneOf(0, 1),
  },
  { requiredKeys: ["revision"] },
);
const condition = oneOf(
  {},
  { ConditionExpression: "attribute_not_exists(pk)" },
  ...[0, 1].map((number) => ({
    ConditionExpression: "revision = :revision",
    ExpressionAttributeValues: { ":revision": number },
  })),
);
const write = fc
  .tuple(oneOf("a", "b"), fc.option(attributes), condition)
  .map(([pk, item, rest]) =>
    item
      ? ["putItem", { TableName, Item: { pk, ...item }, ...rest }]
      : ["deleteItem", { TableName, Key: { pk }, ...rest }],
  );

const reads = [
  ...["a", "b"].map((pk) => ["getItem", { TableName, Key: { pk } }]),
  ...tableDefinition().GlobalSecondaryIndexes.flatMap(({ IndexName, KeySchema: [{ AttributeName }] }) =>
    ["job", "host"].map((value) => [
      "query",
      {
        TableName,
        IndexName,
        KeyConditionExpression: `${AttributeName} = :v`,
        ExpressionAttributeValues: { ":v": value },
      },
    ]),
  ),
];

async function openTable() {
  const dynalite = new Dynalite(undefined);
  await dynalite.call("createTable", tableDefinition());
  await expect.poll(async () => (await dynalite.call("describeTable", { TableName })).Table.TableStatus).toBe("ACTIVE");
  return dynalite;
}

it("refuses the same writes as dynalite, and leaves the same items and index entries", async () => {
  const [theirs, ours] = [await openTable(), await openTable()];
  await ours.useTable(TableName);
  const resultsIn = async (table, calls) => {
    const results = [];
    for (const call of calls) results.push(await table.callWithDocuments(...call).catch(({ message }) => message));
    return results;
  };
  await fc.assert(
    fc.asyncProperty(fc.array(write, { maxLength: 4 }), async (writes) => {
      const calls = [...writes, ...reads];
      expect(await resultsIn(ours, calls)).toEqual(await resultsIn(theirs, calls));
    }),
    { numRuns: 60 },
  );
});

it("gives the same pages of an index as dynalite, for any range and direction", async () => {
  const table = await openTable();
  await table.useTable(TableName);
  const ranks = ["a", "ab", "ab", "b", "b~", "ba", "c", "é"];
  for (const [number, rank] of ranks.entries()) {
    for (const lane of ["one", "other"])
      await table.callWithDocuments("putItem", { TableName, Item: { pk: `${lane}${number}`, lane, rank } });
  }

  const asAttributes = (document) => mapValues(document, (S) => ({ S }));
  const asDocument = (item) => mapValues(item, (value) => value?.S);
  const dynalitesPage = async ({ ExpressionAttributeValues, ExclusiveStartKey, ...rest }) => {
    const { Items, LastEvaluatedKey } = await table.call("query", {
      ...rest,
      ExpressionAttributeValues: asAttributes(ExpressionAttributeValues),
      ExclusiveStartKey: asAttributes(ExclusiveStartKey),
    });
    return { Items: Items.map(asDocument), LastEvaluatedKey: asDocument(LastEvaluatedKey) };
  };

  const range = oneOf("#rank < :bound", "#rank > :bound", "begins_with(#rank, :bound)");
  const limit = fc.integer({ min: 1, max: ranks.length + 1 });
  await fc.assert(
    fc.asyncProperty(range, oneOf(...ranks, "0"), limit, fc.boolean(), async (within, bound, Limit, isForward) => {
      const query = {
        TableName,
        IndexName: "byLane",
        KeyConditionExpression: `lane = :lane AND ${within}`,
        ExpressionAttributeNames: { "#rank": "rank" },
        ExpressionAttributeValues: { ":lane": "one", ":bound": bound },
        ScanIndexForward: isForward,
        Limit,
      };
      let ExclusiveStartKey: object | undefined;
      do {
        const page = await table.callWithDocuments("query", { ...query, ExclusiveStartKey });
        expect(page).toEqual(await dynalitesPage({ ...query, ExclusiveStartKey }));
        ExclusiveStartKey = page.LastEvaluatedKey;
      } while (ExclusiveStartKey);
    }),
  );
});

it("lets only one of many writes at once pass the same condition, and refuses an item over DynamoDB's limit", async () => {
  const table = await openTable();
  await table.useTable(TableName);
  const create = (record) =>
    table.callWithDocuments("putItem", {
      TableName,
      Item: { pk: "a", record },
      ConditionExpression: "attribute_not_exists(pk)",
    });
  await expect(create("x".repeat(410 * 1024))).rejects.toThrow("exceeded the maximum allowed size");
  const results = await Promise.allSettled(["1", "2", "3"].map(create));
  expect(results.map(({ status }) => status)).toEqual(["fulfilled", "rejected", "rejected"]);
});

it("refuses a query with a filter, which it would otherwise ignore", async () => {
  const [, query] = reads.at(-1);
  const filtered = { ...query, FilterExpression: "attribute_exists(revision)" };
  await expect((await openTable()).callWithDocuments("query", filtered)).rejects.toThrow("must have no filter");
});
