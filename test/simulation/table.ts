// DynamoDB, as far as the store uses it: conditional writes, and indexes that lag.
import { ConditionalCheckFailedException } from "@aws-sdk/client-dynamodb";
import { table } from "../../core/table.ts";

export class SimulatedTable {
  items = new Map();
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
    if (IndexName) return this.#query(table.indexes[IndexName], values, query);
    const key = (Key ?? Item).pk;
    const stored = this.items.get(key);
    if (!condition) return { Item: stored };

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

  async #index(key, item, order) {
    const { world } = this;
    await world.time.sleep(world.strikes("lagging index") ? world.chance.between(1000, 90_000) : 20);
    if (order > (this.#indexed.get(key)?.order ?? 0)) this.#indexed.set(key, { item, order });
  }

  #query(
    { partitionKey, sortKey },
    { ":partition": partition, ":bound": bound },
    { KeyConditionExpression: range, ScanIndexForward, Limit },
  ) {
    const isWithin = (key) =>
      !bound ||
      (range.includes("begins_with") ? key.startsWith(bound) : range.includes("<") ? key < bound : key > bound);
    const found = [...this.#indexed.values()].flatMap(({ item }) =>
      item?.[partitionKey] === partition && isWithin(item[sortKey]) ? item : [],
    );
    return { Items: found.sort((a, b) => (a[sortKey] < b[sortKey] === ScanIndexForward ? -1 : 1)).slice(0, Limit) };
  }
}
