// DynamoDB for local mode: dynalite, on LevelDB.

import { ConditionalCheckFailedException } from "@aws-sdk/client-dynamodb";
import { DeleteCommand, GetCommand, PutCommand, QueryCommand } from "@aws-sdk/lib-dynamodb";
import type { TableAccess } from "../adapters/store/items.ts";
import type { Clock } from "../core/clock.ts";
import { table } from "../core/stack/table.ts";
import { KiB, SECOND } from "../core/units.ts";
import { Dynalite, isErrorOfType } from "./dynalite.ts";

const TableName = "berth";

/** The commands that the store sends, and dynalite's name for each. */
const ACTIONS = [
  [GetCommand, "getItem"],
  [PutCommand, "putItem"],
  [DeleteCommand, "deleteItem"],
  [QueryCommand, "query"],
] as const;

/** dynalite has no time to live. So an item that has one, and is in no other list, is listed here by that time. */
const EXPIRING = "expiring";
const expiryKey = (epochSeconds: unknown) => String(epochSeconds).padStart(16, "0");

function withExpiryKeys(request: { Item?: Record<string, unknown> }): object {
  const { Item } = request;
  if (!Item?.[table.timeToLive] || Item.lane) return request;
  return { ...request, Item: { ...Item, lane: EXPIRING, rank: expiryKey(Item[table.timeToLive]) } };
}

export interface Database extends TableAccess {
  /**
   * Release 0.1.0 wrote an item's indexes before the item, and did not wait for its writes when it stopped. So a stop or
   * a crash of that release can have dropped an unfinished job from the indexes. This reads every item of the table.
   */
  repairIndexes(): Promise<void>;
  deleteExpired(): Promise<void>;
}

/** With no `path` it lives in memory. */
export async function openDatabase(path: string | undefined, clock: Clock): Promise<Database> {
  const dynalite = new Dynalite(path);
  await dynalite.call("createTable", tableDefinition()).catch((error) => {
    if (!isErrorOfType(error, "ResourceInUseException")) throw error;
  });
  // dynalite finishes a new table in the background. One that a crash has left unfinished works all the same.
  for (let looks = 0; looks < 50; looks++) {
    if ((await dynalite.call("describeTable", { TableName })).Table?.TableStatus === "ACTIVE") break;
    await clock.sleep(2);
  }
  await dynalite.useTable(TableName);

  async function send(command: { input: object }) {
    const [, action] = ACTIONS.find(([kind]) => command instanceof kind) ?? [];
    if (!action) throw new Error(`Local mode's table does not take a ${command.constructor.name}.`);
    return dynalite.callWithDocuments(action, withExpiryKeys(command.input)).catch((error) => {
      const isUnmet = isErrorOfType(error, "ConditionalCheckFailedException");
      throw isUnmet ? new ConditionalCheckFailedException({ message: error.message, $metadata: {} }) : error;
    });
  }

  async function repairIndexes() {
    const unfinished = {
      TableName,
      FilterExpression: `attribute_exists(${table.indexes.byLane.partitionKey}) AND attribute_not_exists(${table.timeToLive})`,
    };
    let ExclusiveStartKey: object | undefined;
    do {
      const page = await dynalite.call("scan", { ...unfinished, ExclusiveStartKey });
      for (const Item of page.Items ?? []) await dynalite.call("putItem", { TableName, Item });
      ExclusiveStartKey = page.LastEvaluatedKey;
    } while (ExclusiveStartKey);
  }

  async function deleteUnlessRenewed(pk: unknown, expiry: number) {
    const isUnchanged = {
      ConditionExpression: `${table.timeToLive} = :expiry`,
      ExpressionAttributeValues: { ":expiry": expiry },
    };
    await dynalite.callWithDocuments("deleteItem", { TableName, Key: { pk }, ...isUnchanged }).catch((error) => {
      if (!isErrorOfType(error, "ConditionalCheckFailedException")) throw error;
    });
  }

  async function deleteExpired() {
    const due = {
      TableName,
      IndexName: "byLane",
      KeyConditionExpression: "lane = :lane AND #rank < :now",
      ExpressionAttributeNames: { "#rank": "rank" },
      ExpressionAttributeValues: { ":lane": EXPIRING, ":now": expiryKey(Math.floor(clock.now() / SECOND)) },
    };
    let ExclusiveStartKey: object | undefined;
    do {
      const page = await dynalite.callWithDocuments("query", { ...due, ExclusiveStartKey });
      for (const { pk, rank } of page.Items ?? []) await deleteUnlessRenewed(pk, Number(rank));
      ExclusiveStartKey = page.LastEvaluatedKey;
    } while (ExclusiveStartKey);
  }
  const access = { client: { send }, name: TableName, clock, isOnlyWriter: true, longestPlainRecord: 64 * KiB };
  return { ...access, repairIndexes, deleteExpired };
}

export function tableDefinition() {
  const indexes = Object.entries(table.indexes);
  const keys = new Set([table.partitionKey, ...indexes.flatMap(([, index]) => [index.partitionKey, index.sortKey])]);
  const hash = (AttributeName: string) => ({ AttributeName, KeyType: "HASH" as const });
  return {
    TableName,
    BillingMode: "PAY_PER_REQUEST" as const,
    AttributeDefinitions: [...keys].map((AttributeName) => ({ AttributeName, AttributeType: "S" as const })),
    KeySchema: [hash(table.partitionKey)],
    GlobalSecondaryIndexes: indexes.map(([IndexName, { partitionKey, sortKey, carries }]) => ({
      IndexName,
      KeySchema: [hash(partitionKey), { AttributeName: sortKey, KeyType: "RANGE" as const }],
      Projection: carries
        ? { ProjectionType: "INCLUDE" as const, NonKeyAttributes: [carries] }
        : { ProjectionType: "KEYS_ONLY" as const },
    })),
  };
}
