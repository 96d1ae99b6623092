// DynamoDB, as far as the store uses it: conditional writes, indexes that lag, the capacity that each call takes,
// and its refusals of too much.
import { ConditionalCheckFailedException } from "@aws-sdk/client-dynamodb";
import { textOf } from "../../../adapters/store/compression.ts";
import { table } from "../../../core/stack/table.ts";
import { epochSeconds, KiB } from "../../../core/units.ts";
import { checkCompressedItem, checkTombstone } from "../audit/items.ts";
import { awsError, throttle } from "./errors.ts";
import { ITEM_BYTES } from "./limits.ts";

/** The model holds each record as text, for the audit to read. This has the items that were really written compressed. */
const compressedItems = new WeakMap();

function withText(item) {
  if (!(item?.record instanceof Uint8Array)) return item;
  const readable = { ...item, record: textOf(item.record) };
  compressedItems.set(readable, item);
  return readable;
}

const asStored = (item) => compressedItems.get(item) ?? item;

const sizeOf = (item = {}) =>
  Object.entries(asStored(item)).reduce(
    (sum, [name, value]) => sum + name.length + (value.byteLength ?? String(value).length),
    0,
  );

/** What an index holds of an item. */
function entryIn({ partitionKey, sortKey, carries }, item) {
  const names = [table.partitionKey, partitionKey, sortKey, carries].filter((name) => item?.[name] !== undefined);
  return item?.[partitionKey] === undefined ? undefined : Object.fromEntries(names.map((name) => [name, item[name]]));
}

/** For each index that a write changes: its name, its entry before and after, and the partitions that are written. */
function changesToIndexes(oldItem, newItem) {
  return Object.entries(table.indexes).flatMap(([name, index]) => {
    const [before, after] = [entryIn(index, oldItem), entryIn(index, newItem)];
    if (JSON.stringify(before) === JSON.stringify(after)) return [];
    // An entry whose key changes is deleted and then put, which is two writes.
    const isMoved = [index.partitionKey, index.sortKey].some((key) => before?.[key] !== after?.[key]);
    const partitions = (isMoved ? [before, after] : [after]).flatMap((entry) => entry?.[index.partitionKey] ?? []);
    return [[name, before, after, partitions]];
  });
}

/** For a list in which `holds` is true of a first part, and false of the rest: the length of that part. */
function countWhile(list, holds) {
  let [low, high] = [0, list.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (holds(list[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

export class SimulatedTable {
  /** Tombstones are kept apart, because they are no leftovers: DynamoDB deletes them when they expire. */
  items = new Map();
  #tombstones = new Map();
  /** By index and partition. Each is a list of entries, in the order of their sort keys. */
  #partitions = new Map();
  /** What the indexes have heard of each item, and how many writes to it that was after. */
  #indexed = new Map();
  #writes = 0;

  constructor(world) {
    this.world = world;
  }

  /** Puts an item there as if it had been written long ago. */
  preload(item) {
    this.items.set(item.pk, item);
    for (const [name, , entry] of changesToIndexes(undefined, item)) this.#splice(name, entry, 0, entry);
    this.#indexed.set(item.pk, { item, order: ++this.#writes });
  }

  serve({ Key, IndexName, ConditionExpression: condition, ExpressionAttributeValues: values, ...query }) {
    const Item = this.world.oldFunctions.asWritten(withText(query.Item));
    const isRead = query.ConsistentRead;
    if (IndexName) return this.#query(IndexName, values, query);
    const key = (Key ?? Item).pk;
    const stored = this.items.get(key) ?? this.#tombstoneAt(key);
    this.#requireCapacity(isRead ? "read" : "write", key);
    if (isRead) {
      this.#spend("read", Math.ceil((sizeOf(stored) || 1) / (4 * KiB)), key);
      return { Item: asStored(stored) };
    }

    if (this.world.faults.outageOf("table writes")) throw throttle("DynamoDB");
    // An index that cannot keep up throttles the writes to its table.
    for (const [name, , , partitions] of changesToIndexes(stored, Item))
      for (const partition of partitions) this.#requireCapacity("write", partition, name);
    this.world.meter.reach("item bytes", sizeOf(Item), ITEM_BYTES);
    if (sizeOf(Item) > ITEM_BYTES) {
      this.world.limits.refused("item bytes");
      throw awsError("ValidationException", 400, "Item size has exceeded the maximum allowed size");
    }
    this.#spend("write", Math.ceil(Math.max(sizeOf(stored), sizeOf(Item), 1) / KiB), key);
    const isUnchecked = this.world.without === "version" && key.startsWith("host#");
    if (values ? !stored || (stored.revision !== values[":revision"] && !isUnchecked) : condition && stored) {
      throw new ConditionalCheckFailedException({ message: "The conditional request failed", $metadata: {} });
    }
    this.#store(key, Item);
    this.world.audit.sawWrite(key, Item?.record);
    if (compressedItems.has(Item)) checkCompressedItem(this.world, key);
    void this.#index(key, Item, ++this.#writes);
    return {};
  }

  #store(key, item) {
    if (item && !item.isTombstone) return this.items.set(key, item);
    this.items.delete(key);
    this.#tombstones.set(key, item);
    if (item) checkTombstone(this.world, item);
  }

  #tombstoneAt(key) {
    const tombstone = this.#tombstones.get(key);
    return tombstone?.expiresAt > epochSeconds(this.world.time.now()) ? tombstone : undefined;
  }

  #requireCapacity(kind, key, index = "") {
    const { limits } = this.world;
    if (!limits.admits(`DynamoDB ${kind} units`, index) || !limits.admits(`${kind} units of one key`, index + key))
      throw throttle("DynamoDB");
  }

  #spend(kind, units, key, index = "") {
    this.world.limits.spend(`DynamoDB ${kind} units`, units, index);
    this.world.limits.spend(`${kind} units of one key`, units, index + key);
  }

  #partition(index, value) {
    const key = `${index} ${value}`;
    if (!this.#partitions.has(key)) this.#partitions.set(key, []);
    return this.#partitions.get(key);
  }

  /** Removes or inserts at the place of `entry` in the index. */
  #splice(name, entry, ...change) {
    const { partitionKey, sortKey } = table.indexes[name];
    const entries = this.#partition(name, entry[partitionKey]);
    entries.splice(
      countWhile(entries, (other) => other[sortKey] < entry[sortKey]),
      ...change,
    );
  }

  async #index(key, item, order) {
    const { world } = this;
    const isLate = world.faults.strikes("lagging index");
    await (isLate ? world.time.sleep(world.chance.between(1000, 90_000)) : world.pass("index"));
    const known = this.#indexed.get(key);
    if (order < known?.order) return;
    this.#indexed.set(key, { item, order });
    for (const [name, before, after, partitions] of changesToIndexes(known?.item, item)) {
      if (before) this.#splice(name, before, 1);
      if (after) this.#splice(name, after, 0, after);
      for (const partition of partitions) this.#spend("write", 1, partition, name);
    }
  }

  #query(
    name,
    { ":partition": partition, ":bound": bound },
    { KeyConditionExpression: range, ScanIndexForward, Limit, ExclusiveStartKey: start },
  ) {
    this.#requireCapacity("read", partition, name);
    const { sortKey } = table.indexes[name];
    const entries = this.#partition(name, partition);
    const below = (key) => countWhile(entries, (entry) => entry[sortKey] < key);
    const upTo = (key) => countWhile(entries, (entry) => entry[sortKey] <= key);
    let [from, to] = [0, entries.length];
    if (range.includes("begins_with")) [from, to] = [below(bound), upTo(`${bound}\uffff`)];
    else if (range.includes("<")) to = below(bound);
    else if (bound) from = upTo(bound);
    if (start && ScanIndexForward) from = upTo(start[sortKey]);
    else if (start) to = below(start[sortKey]);
    const Items = ScanIndexForward
      ? entries.slice(from, Math.min(to, from + Limit))
      : entries.slice(Math.max(from, to - Limit), to).reverse();
    const bytes = Items.reduce((sum, entry) => sum + sizeOf(entry), 0);
    // An index is read at half the price.
    this.#spend("read", Math.ceil((bytes || 1) / (4 * KiB)) / 2, partition, name);
    return { Items, LastEvaluatedKey: Items.length === Limit ? Items.at(-1) : undefined };
  }
}
