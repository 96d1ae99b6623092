// Local mode writes single items by itself. What it stores must be exactly what dynalite's own actions would.
import fc from "fast-check";
import { expect, it } from "vitest";
import { tableDefinition } from "../../local/database.ts";
import { Dynalite } from "../../local/dynalite.ts";

const { TableName } = tableDefinition();
const oneOf = fc.constantFrom;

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
