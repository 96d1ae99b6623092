// Calls dynalite's actions as its own server does, with no SDK, signature or HTTP in between. Those took much of local
// mode's CPU time. These modules are not dynalite's public entry, so package.json pins its version.
import { createRequire } from "node:module";
import { Readable } from "node:stream";
import { promisify } from "node:util";
import { PAGE_ENTRIES } from "../adapters/store/items.ts";
import { table } from "../core/stack/table.ts";
import { KiB } from "../core/units.ts";
import { type Attributes, endIfDiskFailed, indexPrefix, LevelItems, type Store } from "./level-items.ts";

const load = createRequire(import.meta.url);

type Attribute = Attributes[string];
type Document = Record<string, unknown>;

interface Answer {
  Item?: Attributes;
  Items?: Attributes[];
  LastEvaluatedKey?: Attributes;
  Table?: { TableStatus: string };
}

interface Documents {
  Item?: Document;
  Items?: Document[];
  LastEvaluatedKey?: Document;
}

interface IndexQuery {
  TableName: string;
  IndexName: keyof typeof table.indexes;
  Limit?: number;
  FilterExpression?: string;
}

/** The fields of a request that hold attributes. */
const ATTRIBUTE_FIELDS = ["Key", "Item", "ExpressionAttributeValues", "ExclusiveStartKey"];

export const isErrorOfType = (error: unknown, type: string): boolean =>
  String(Object(error).body?.__type).endsWith(`#${type}`);

export class Dynalite {
  readonly #store: Store;
  #items: LevelItems | undefined;

  constructor(path: string | undefined) {
    this.#store = load("dynalite/db").create({ path, createTableMs: 0 });
    const { db } = this.#store;
    // dynalite's own stream never closes its iterator. Each scan would hold on to LevelDB's buffers and old files for ever.
    db.createValueStream = (range) => Readable.from(db.values(range));
  }

  async call(action: string, request: object, store: object = this.#store): Promise<Answer> {
    const { checkTypes, checkValidations } = load("dynalite/validations");
    const { types, custom } = load(`dynalite/validations/${action}`);
    // The checks also parse the request's expressions.
    const checked = checkTypes(request, types);
    checkValidations(checked, types, custom, store);
    return promisify(load(`dynalite/actions/${action}`))(store, checked).catch(endIfDiskFailed);
  }

  /** Makes a call with plain values in place of attributes, as the SDK's document client has them. */
  async callWithDocuments(action: string, request: object): Promise<Documents> {
    const fields = Object.entries(request).flatMap(([name, value]) =>
      value === undefined ? [] : [[name, ATTRIBUTE_FIELDS.includes(name) ? attributesOf(value) : value]],
    );
    const input = Object.fromEntries(fields);
    if (action === "query") return this.#queryIndex(input).catch(endIfDiskFailed);
    const { Item }: Answer = await (this.#items?.serve(action, input) ?? this.call(action, input));
    return { Item: Item && documentOf(Item) };
  }

  /**
   * dynalite holds all of a page's entries as attributes until the page's end. They would reach the old generation, and
   * slow a search through many jobs. So dynalite only works out the range of keys, and each batch becomes documents at once.
   */
  async #queryIndex(request: IndexQuery): Promise<Documents> {
    const { IndexName, Limit: limit = PAGE_ENTRIES } = request;
    if (!IndexName || request.FilterExpression)
      throw new Error("A query of local mode's table must name an index, and must have no filter.");
    const Items: Document[] = [];
    for await (const batch of batchesIn(this.#store.db, { ...(await this.#rangeOf(request)), limit }))
      Items.push(...batch.map(documentOf));
    const last = Items[limit - 1];
    const { partitionKey, sortKey } = table.indexes[IndexName];
    const keyNames = [table.partitionKey, partitionKey, sortKey];
    return { Items, LastEvaluatedKey: last && Object.fromEntries(keyNames.map((name) => [name, last[name]])) };
  }

  /** Has dynalite check and run the query on an empty index, and gives the range of LevelDB's keys that it asked for. */
  async #rangeOf(request: IndexQuery): Promise<object> {
    let range: object = {};
    const createValueStream = (wanted: object) => {
      range = wanted;
      return Readable.from([]);
    };
    await this.call("query", request, { ...this.#store, getIndexDb: () => ({ createValueStream }) });
    const prefix = indexPrefix(request.TableName, request.IndexName);
    return Object.fromEntries(
      Object.entries(range).map(([name, value]) => [name, typeof value === "string" ? prefix + value : value]),
    );
  }

  /** Every later call must be for this table. dynalite would read its definition from the disk again for each action. */
  async useTable(name: string): Promise<void> {
    const definition = Object(await promisify((done) => this.#store.getTable(name, done))());
    this.#items = new LevelItems(this.#store, definition);
    this.#store.getTable = (_, ...rest) => Object(rest.at(-1))(null, definition);
  }
}

async function* batchesIn(db: Store["db"], range: object): AsyncGenerator<Attributes[]> {
  const values = db.values({ ...range, highWaterMarkBytes: 256 * KiB });
  try {
    for (let batch = await values.nextv(1000); batch.length > 0; batch = await values.nextv(1000)) yield batch;
  } finally {
    await values.close();
  }
}

function attributesOf(document: Document): Attributes {
  const attributeOf = (value: unknown): Attribute => {
    if (value instanceof Uint8Array) return { B: Buffer.from(value).toString("base64") };
    return typeof value === "number" ? { N: String(value) } : { S: String(value) };
  };
  return Object.fromEntries(Object.entries(document).map(([name, value]) => [name, attributeOf(value)]));
}

function documentOf(attributes: Attributes): Document {
  const document: Document = {};
  for (const name in attributes) {
    const value = attributes[name];
    // An index's entry has an empty place for each attribute that it carries and its item lacks.
    if (value)
      document[name] = value.S ?? (value.N === undefined ? Buffer.from(value.B ?? "", "base64") : Number(value.N));
  }
  return document;
}
