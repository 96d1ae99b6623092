// Single-item reads and conditional writes: all that DynamoDB and its local stand-in have in common.

import { ConditionalCheckFailedException } from "@aws-sdk/client-dynamodb";
import {
  DeleteCommand,
  type DynamoDBDocumentClient,
  GetCommand,
  PutCommand,
  QueryCommand,
} from "@aws-sdk/lib-dynamodb";
import type * as z from "zod";
import { inParallel } from "../../control/in-parallel.ts";
import type { IndexEntry, Listed, Records } from "../../control/ports/store.ts";
import type { Clock } from "../../core/clock.ts";
import { type IndexName, table } from "../../core/stack/table.ts";
import { RecordCache } from "./cache.ts";
import { Listing } from "./listing.ts";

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

/** How one kind of record is stored. */
export interface Kind<T> {
  name: string;
  schema: z.ZodType<T>;
  /** The item's index keys and expiry. */
  attributes(record: T): Record<string, string | number>;
}

/** Writers of one record take turns by luck, and each round has a winner, so this many losses mean real trouble. */
const WRITE_TRIES = 25;

/** About the megabyte at which DynamoDB ends a page anyway. */
const PAGE_ENTRIES = 10_000;

export class Table<T extends { revision: number }> implements Records<T> {
  readonly #client: TableAccess["client"];
  readonly #name: string;
  readonly #clock: Clock;
  readonly #kind: Kind<T>;
  readonly #cache: RecordCache<T> | undefined;
  readonly #listing = new Listing<T>();

  constructor({ client, name, clock, isOnlyWriter }: TableAccess, kind: Kind<T>) {
    this.#cache = isOnlyWriter ? new RecordCache() : undefined;
    this.#client = client;
    this.#name = name;
    this.#clock = clock;
    this.#kind = kind;
  }

  get(id: string): Promise<T | undefined> {
    const load = async () => {
      const { Item } = await this.#client.send(
        new GetCommand({ TableName: this.#name, Key: this.#key(id), ConsistentRead: true }),
      );
      return Item && this.#kind.schema.parse(JSON.parse(Item.record));
    };
    return this.#cache?.read(id, load) ?? load();
  }

  async getAll(ids: string[]): Promise<T[]> {
    return (await inParallel([...new Set(ids)], (id) => this.get(id))).filter((found) => found !== undefined);
  }

  getListed(listed: Listed[]): Promise<T[]> {
    if (this.#cache) return this.getAll(listed.map(({ id }) => id));
    return this.#listing.refresh(listed, (ids) => inParallel(ids, (id) => this.get(id)));
  }

  create(id: string, record: T): Promise<boolean> {
    const condition = { ConditionExpression: `attribute_not_exists(${table.partitionKey})` };
    return this.#write(id, record, () =>
      this.#client.send(new PutCommand({ ...this.#item(id, record), ...condition })),
    );
  }

  async update(id: string, change: (record: T) => T, known?: T): Promise<T | undefined> {
    for (let tries = 0; tries < WRITE_TRIES; tries++) {
      const before = (tries === 0 && known) || (await this.get(id));
      if (!before) return undefined;
      const changed = change(before);
      if (changed === before) return before;
      const after = { ...changed, revision: before.revision + 1 };
      const write = new PutCommand({ ...this.#item(id, after), ...atRevision(before) });
      if (await this.#write(id, after, () => this.#client.send(write))) return after;
      await this.#clock.sleep(Math.random() * Math.min(2 ** tries, 200));
    }
    throw new Error(`${this.#kind.name} ${id} changed under each of ${WRITE_TRIES} writes.`);
  }

  delete(id: string, record: T): Promise<boolean> {
    const remove = new DeleteCommand({ TableName: this.#name, Key: this.#key(id), ...atRevision(record) });
    return this.#write(id, undefined, () => this.#client.send(remove));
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
          TableName: this.#name,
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
        const id = item[table.partitionKey].slice(this.#kind.name.length + 1);
        entries.push({ id, sortKey: item[sortKey], revision: carries && item[carries] });
      }
      start = page.LastEvaluatedKey;
    } while (start && entries.length < limit);
    return entries;
  }

  async #write(id: string, record: T | undefined, send: () => Promise<unknown>): Promise<boolean> {
    const write = () => succeeds(send());
    let isWritten = false;
    try {
      isWritten = await (this.#cache?.write(id, record, write) ?? write());
      return isWritten;
    } finally {
      this.#listing.note(id, isWritten ? record : undefined);
    }
  }

  #key(id: string) {
    return { [table.partitionKey]: `${this.#kind.name}#${id}` };
  }

  // The record is one JSON string, so that users' keys and numbers come back exactly as they went in.
  #item(id: string, record: T) {
    const Item = { ...this.#key(id), ...this.#kind.attributes(record), revision: record.revision };
    return { TableName: this.#name, Item: { ...Item, record: JSON.stringify(record) } };
  }
}

export interface TableAccess {
  client: DynamoDBDocumentClient;
  name: string;
  clock: Clock;
  /** No other process writes to it, so what this one has written need not be read back. */
  isOnlyWriter?: boolean;
}

const atRevision = ({ revision }: { revision: number }) => ({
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
