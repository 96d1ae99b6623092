// DynamoDB, as far as the store uses it: conditional writes, indexes that lag, and the capacity that each call takes.
import { ConditionalCheckFailedException } from "@aws-sdk/client-dynamodb";
import { table } from "../../core/table.ts";
import { KiB } from "../../core/units.ts";

/** A real task token is about this much longer than the interpreter's. */
const TOKEN_BYTES = 900;

const sizeOf = (item = {}) =>
  Object.entries(item).reduce(
    (sum, [name, value]) => sum + name.length + String(value).length,
    item.record?.includes('"token"') ? TOKEN_BYTES : 0,
  );

/** What an index holds of an item. */
function entryIn({ partitionKey, sortKey, carries }, item) {
  const names = [table.partitionKey, partitionKey, sortKey, carries].filter((name) => item?.[name] !== undefined);
  return item?.[partitionKey] === undefined ? undefined : Object.fromEntries(names.map((name) => [name, item[name]]));
}

export class SimulatedTable {
  items = new Map();
  /** By index and partition, and then by item. */
  #partitions = new Map();
  /** What the indexes have heard of each item, and how many writes to it that was after. */
  #indexed = new Map();
  #writes = 0;

  constructor(world) {
    this.world = world;
  }

  records(kind) {
    return [...this.items].flatMap(([key, { record }]) => (key.startsWith(`${kind}#`) ? JSON.parse(record) : []));
  }

  serve({ Key, Item, IndexName, ConditionExpression: condition, ExpressionAttributeValues: values, ...query }) {
    if (IndexName) return this.#query(IndexName, values, query);
    const key = (Key ?? Item).pk;
    const stored = this.items.get(key);
    if (!condition) {
      this.#spend("read", Math.ceil((sizeOf(stored) || 1) / (4 * KiB)), key);
      return { Item: stored };
    }

    this.world.meter.reach("item bytes", sizeOf(Item));
    this.#spend("write", Math.ceil(Math.max(sizeOf(stored), sizeOf(Item), 1) / KiB), key);
    const isUnchecked = this.world.without === "version" && key.startsWith("host#");
    if (values ? !stored || (stored.revision !== values[":revision"] && !isUnchecked) : stored) {
      throw new ConditionalCheckFailedException({ message: "The conditional request failed", $metadata: {} });
    }
    if (Item) this.items.set(key, Item);
    else this.items.delete(key);
    this.world.audit.sawWrite(key, Item && JSON.parse(Item.record));
    void this.#index(key, Item, ++this.#writes);
    return {};
  }

  #spend(kind, units, key, index = "") {
    this.world.meter.use(`DynamoDB ${kind} units`, units, index);
    this.world.meter.use(`${kind} units of one key`, units, index + key);
  }

  #partition(index, value) {
    const key = `${index} ${value}`;
    if (!this.#partitions.has(key)) this.#partitions.set(key, new Map());
    return this.#partitions.get(key);
  }

  async #index(key, item, order) {
    const { world } = this;
    await (world.strikes("lagging index") ? world.time.sleep(world.chance.between(1000, 90_000)) : world.pass("index"));
    const known = this.#indexed.get(key);
    if (order < known?.order) return;
    this.#indexed.set(key, { item, order });
    for (const [name, index] of Object.entries(table.indexes)) {
      const [before, after] = [entryIn(index, known?.item), entryIn(index, item)];
      if (JSON.stringify(before) === JSON.stringify(after)) continue;
      const [from, to] = [before?.[index.partitionKey], after?.[index.partitionKey]];
      if (before) this.#partition(name, from).delete(key);
      if (after) this.#partition(name, to).set(key, after);
      for (const value of new Set([from, to])) if (value) this.#spend("write", 1, value, name);
    }
  }

  #query(
    name,
    { ":partition": partition, ":bound": bound },
    { KeyConditionExpression: range, ScanIndexForward, Limit, ExclusiveStartKey: start },
  ) {
    const { sortKey } = table.indexes[name];
    const isBefore = (a, b) => a[sortKey] !== b[sortKey] && a[sortKey] < b[sortKey] === ScanIndexForward;
    const isWithin = (key) =>
      !bound ||
      (range.includes("begins_with") ? key.startsWith(bound) : range.includes("<") ? key < bound : key > bound);
    const Items = [...this.#partition(name, partition).values()]
      .filter((entry) => isWithin(entry[sortKey]) && (!start || isBefore(start, entry)))
      .sort((a, b) => (isBefore(a, b) ? -1 : 1))
      .slice(0, Limit);
    const bytes = Items.reduce((sum, entry) => sum + sizeOf(entry), 0);
    // An index is read at half the price.
    this.#spend("read", Math.ceil((bytes || 1) / (4 * KiB)) / 2, partition, name);
    return { Items, LastEvaluatedKey: Items.length === Limit ? Items.at(-1) : undefined };
  }
}
