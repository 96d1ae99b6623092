// Single-item reads, conditional writes and queries: all that DynamoDB and its local stand-in have in common.
import { ConditionalCheckFailedException } from "@aws-sdk/client-dynamodb";
import {
  DeleteCommand,
  type DynamoDBDocumentClient,
  GetCommand,
  PutCommand,
  QueryCommand,
} from "@aws-sdk/lib-dynamodb";
import { type IndexEntry, UnreadableRecord } from "../../control/ports/store.ts";
import type { Clock } from "../../core/clock.ts";
import { timeouts } from "../../core/limits.ts";
import { type IndexName, table } from "../../core/stack/table.ts";
import { epochSeconds } from "../../core/units.ts";
import { compressed, textOf } from "./compression.ts";

export interface TableAccess {
  client: Pick<DynamoDBDocumentClient, "send">;
  name: string;
  clock: Clock;
  /** No other process writes to it, so what this one has written need not be read back. */
  isOnlyWriter?: boolean;
  /** A record up to this length is never compressed. It is for a table that does not charge for an item's size. */
  longestPlainRecord?: number;
}

export interface Query {
  index: IndexName;
  partition: string;
  limit: number;
  descending?: boolean;
  /** Only entries that come after this sort key, in the order asked for. */
  after?: string;
  /** Only entries whose sort key is less. */
  below?: string;
  /** Only entries whose sort key starts so. */
  prefix?: string;
}

export interface Item {
  /** One JSON string, so that users' keys and numbers come back exactly as they went in. */
  record: string;
  /** Whether the table is to hold the record compressed. */
  isCompressed?: boolean;
  attributes?: Record<string, string | number>;
}

/** About the megabyte at which DynamoDB ends a page anyway. */
export const PAGE_ENTRIES = 10_000;

/** The items of one kind. A write gives false if its condition does not hold. */
export class Items {
  readonly #client: TableAccess["client"];
  readonly #tableName: string;
  readonly #clock: Clock;
  readonly #longestPlainRecord: number;
  readonly #kind: string;

  constructor({ client, name, clock, longestPlainRecord = 0 }: TableAccess, kind: string) {
    this.#client = client;
    this.#tableName = name;
    this.#clock = clock;
    this.#longestPlainRecord = longestPlainRecord;
    this.#kind = kind;
  }

  /** Gives the item's record, as JSON. */
  async read(id: string): Promise<string | undefined> {
    const request = { TableName: this.#tableName, Key: this.#key(id), ConsistentRead: true };
    const { Item } = await this.#client.send(new GetCommand(request));
    try {
      return Item && !Item.isTombstone ? textOf(Item.record) : undefined;
    } catch {
      throw new UnreadableRecord(this.#kind, id, "it is neither text nor compressed text");
    }
  }

  create(id: string, item: Item): Promise<boolean> {
    return this.#put(id, item, { ConditionExpression: `attribute_not_exists(${table.partitionKey})` });
  }

  replace(id: string, item: Item, revision: number): Promise<boolean> {
    return this.#put(id, item, atRevision(revision));
  }

  delete(id: string, revision: number): Promise<boolean> {
    return succeeds(
      this.#client.send(new DeleteCommand({ TableName: this.#tableName, Key: this.#key(id), ...atRevision(revision) })),
    );
  }

  /**
   * Deletes the item by replacing it with a tombstone, which reads as absent. Until the table expires the tombstone,
   * nobody can create the item again. With no `revision`, it leaves a tombstone whether or not there is an item.
   */
  deleteForGood(id: string, revision?: number): Promise<boolean> {
    const expiresAt = epochSeconds(this.#clock.now() + timeouts.tombstoneMs);
    const Item = { ...this.#key(id), isTombstone: true, expiresAt };
    const condition = revision === undefined ? {} : atRevision(revision);
    return succeeds(this.#client.send(new PutCommand({ TableName: this.#tableName, Item, ...condition })));
  }

  /** Indexes lag: an entry may be stale, and a new one may be missing. */
  async query({ index, partition, limit, descending = false, after, below, prefix }: Query): Promise<IndexEntry[]> {
    const { partitionKey, sortKey, carries } = table.indexes[index];
    const bound = prefix ?? below ?? after;
    const range = prefix ? "begins_with(#sort, :bound)" : `#sort ${descending || below ? "<" : ">"} :bound`;
    const entries: IndexEntry[] = [];
    let start: Record<string, unknown> | undefined;
    do {
      const page = await this.#client.send(
        new QueryCommand({
          TableName: this.#tableName,
          IndexName: index,
          KeyConditionExpression: `#partition = :partition${bound ? ` AND ${range}` : ""}`,
          ExpressionAttributeNames: { "#partition": partitionKey, ...(bound && { "#sort": sortKey }) },
          ExpressionAttributeValues: { ":partition": partition, ...(bound && { ":bound": bound }) },
          ScanIndexForward: !descending,
          Limit: Math.min(limit - entries.length, PAGE_ENTRIES),
          ExclusiveStartKey: start,
        }),
      );
      for (const item of page.Items ?? []) {
        const id = item[table.partitionKey].slice(this.#kind.length + 1);
        const carried = carries && item[carries];
        const [revision, digests] = typeof carried === "string" ? [undefined, carried] : [carried, undefined];
        entries.push({ id, sortKey: item[sortKey], revision, digests });
      }
      start = page.LastEvaluatedKey;
    } while (start && entries.length < limit);
    return entries;
  }

  #put(
    id: string,
    { record, isCompressed, attributes }: Item,
    condition: { ConditionExpression: string },
  ): Promise<boolean> {
    const stored = isCompressed && record.length > this.#longestPlainRecord ? compressed(record) : record;
    const Item = { ...this.#key(id), ...attributes, record: stored };
    return succeeds(this.#client.send(new PutCommand({ TableName: this.#tableName, Item, ...condition })));
  }

  #key(id: string) {
    return { [table.partitionKey]: `${this.#kind}#${id}` };
  }
}

const atRevision = (revision: number) => ({
  ConditionExpression: "revision = :revision",
  ExpressionAttributeValues: { ":revision": revision },
});

async function succeeds(write: Promise<unknown>): Promise<boolean> {
  try {
    await write;
    return true;
  } catch (error) {
    if (error instanceof ConditionalCheckFailedException) return false;
    throw error;
  }
}
