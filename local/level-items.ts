// Reads and writes single items of a table in dynalite's LevelDB, in dynalite's own format and by its own rules.
//
// dynalite's actions write an item and each of its index entries separately, also the entries that have not changed, and
// they parse each condition afresh. Here a write is one atomic batch of what has changed.
import { createRequire } from "node:module";
import type { Readable } from "node:stream";
import type { ClassicLevel } from "classic-level";
import { LRUCache } from "lru-cache";
import { codeOf } from "../core/errors.ts";

const load = createRequire(import.meta.url);

export type Attributes = Record<string, { S?: string; N?: string; B?: string }>;

export interface Store {
  db: ClassicLevel<string, Attributes> & { createValueStream(range: object): Readable };
  getTable(name: string, ...rest: unknown[]): void;
  getItemDb(name: string): { lock(key: string, work: (release: () => () => void) => void): void };
}

interface TableDefinition {
  TableName: string;
  GlobalSecondaryIndexes: IndexDefinition[];
}

interface IndexDefinition {
  KeySchema: { AttributeName: string }[];
  Projection: { NonKeyAttributes?: string[] };
}

interface ItemRequest {
  Key?: Attributes;
  Item?: Attributes;
  ConditionExpression?: string;
  ExpressionAttributeValues?: Attributes;
}

interface IndexAction {
  index: string;
  key: string;
  item: Attributes;
}

export class LevelItems {
  readonly #rules = load("dynalite/db");
  readonly #store: Store;
  readonly #table: TableDefinition;
  readonly #itemPrefix: string;
  /** A condition names at most a revision, so the same few come again and again. */
  readonly #conditions = new LRUCache<string, object>({ max: 100 });

  constructor(store: Store, table: TableDefinition) {
    this.#store = store;
    this.#table = table;
    this.#itemPrefix = `item-${table.TableName}~`;
  }

  /** Gives nothing for an action that is not about a single item. */
  serve(action: string, request: ItemRequest): Promise<{ Item?: Attributes }> | undefined {
    if (action === "getItem") return this.#get(request).catch(endIfDiskFailed);
    if (action === "putItem" || action === "deleteItem") return this.#write(request).catch(endIfDiskFailed);
    return undefined;
  }

  async #get(request: ItemRequest): Promise<{ Item?: Attributes }> {
    return { Item: this.#store.db.getSync(this.#itemPrefix + this.#keyOf(request)) };
  }

  async #write(request: ItemRequest): Promise<object> {
    const { Item } = request;
    const { db } = this.#store;
    const itemKey = this.#keyOf(request);
    const key = this.#itemPrefix + itemKey;
    if (Item && this.#rules.itemSize(Item) > this.#rules.MAX_SIZE)
      throw this.#rules.validationError("Item size has exceeded the maximum allowed size");
    const unlock = await this.#lock(itemKey);
    try {
      const before = db.getSync(key);
      const unmet = this.#rules.checkConditional(this.#conditionOf(request), before);
      if (unmet) throw unmet;
      await db.batch([Item ? put(key, Item) : remove(key), ...this.#changesToIndexes(before, Item)]);
      return {};
    } finally {
      unlock();
    }
  }

  #keyOf({ Key, Item }: ItemRequest): string {
    const invalid = Item ? this.#rules.validateItem(Item, this.#table) : this.#rules.validateKey(Key, this.#table);
    if (invalid) throw invalid;
    return this.#rules.createKey(Item ?? Key, this.#table);
  }

  #lock(key: string): Promise<() => void> {
    const items = this.#store.getItemDb(this.#table.TableName);
    return new Promise((resolve) => items.lock(key, (release) => resolve(release())));
  }

  #conditionOf({ ConditionExpression, ExpressionAttributeValues }: ItemRequest): object {
    const condition = { ConditionExpression, ExpressionAttributeValues };
    const text = JSON.stringify(condition);
    const known = this.#conditions.get(text);
    if (known) return known;
    // This check also adds the parsed expression to what it is given.
    const problem = load("dynalite/validations").validateExpressions(condition);
    if (problem) throw this.#rules.validationError(problem);
    this.#conditions.set(text, condition);
    return condition;
  }

  #changesToIndexes(before: Attributes | undefined, after: Attributes | undefined) {
    const { TableName, GlobalSecondaryIndexes } = this.#table;
    const changed = GlobalSecondaryIndexes.filter((index) => entryIn(index, before) !== entryIn(index, after));
    const actions: Record<"puts" | "deletes", IndexAction[]> = this.#rules.getIndexActions(
      changed,
      before,
      after,
      this.#table,
    );
    const keyOf = ({ index, key }: IndexAction) => indexPrefix(TableName, index) + key;
    return [
      ...actions.deletes.map((one) => remove(keyOf(one))),
      ...actions.puts.map((one) => put(keyOf(one), one.item)),
    ];
  }
}

/** What each of an index's keys starts with in LevelDB. */
export const indexPrefix = (tableName: string, indexName: string): string => `index-global~${tableName}~${indexName}~`;

const put = (key: string, value: Attributes) => ({ type: "put" as const, key, value });
const remove = (key: string) => ({ type: "del" as const, key });

/** What an index would hold of an item, as text that can be compared. */
function entryIn({ KeySchema, Projection }: IndexDefinition, item: Attributes | undefined): string {
  const names = [...KeySchema.map(({ AttributeName }) => AttributeName), ...(Projection.NonKeyAttributes ?? [])];
  return JSON.stringify(names.map((name) => item?.[name]));
}

/** LevelDB's own errors are the disk's. As dynalite's server does, this throws one where it ends the process. */
export function endIfDiskFailed(error: unknown): Promise<never> {
  if (!String(codeOf(error)).startsWith("LEVEL_")) return Promise.reject(error);
  return new Promise(() =>
    setImmediate(() => {
      throw error;
    }),
  );
}
