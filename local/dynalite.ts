// Calls dynalite's actions as its own server does, with no SDK, signature or HTTP in between. Those took much of local
// mode's CPU time. These modules are not dynalite's public entry, so package.json pins its version.
import { createRequire } from "node:module";
import { Readable } from "node:stream";
import { promisify } from "node:util";
import { KiB } from "../core/units.ts";
import { type Attributes, endIfDiskFailed, LevelItems, type Store } from "./level-items.ts";

const load = createRequire(import.meta.url);

type Attribute = Attributes[string];
type Document = Record<string, unknown>;

interface Answer {
  Item?: Attributes;
  Items?: Attributes[];
  LastEvaluatedKey?: Attributes;
  Table?: { TableStatus: string };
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
    // dynalite's own stream never closes its iterator. Each query would hold on to LevelDB's buffers and old files for ever.
    db.createValueStream = (range) => {
      const values = db.values({ ...range, highWaterMarkBytes: 256 * KiB });
      return new Readable({
        objectMode: true,
        read() {
          values.nextv(1000).then(
            (batch) => {
              for (const value of batch.length > 0 ? batch : [null]) this.push(value);
            },
            (error) => this.destroy(error),
          );
        },
      }).on("close", () => void values.close());
    };
  }

  async call(action: string, request: object): Promise<Answer> {
    const { checkTypes, checkValidations } = load("dynalite/validations");
    const { types, custom } = load(`dynalite/validations/${action}`);
    // The checks also parse the request's expressions.
    const checked = checkTypes(request, types);
    checkValidations(checked, types, custom, this.#store);
    return promisify(load(`dynalite/actions/${action}`))(this.#store, checked).catch(endIfDiskFailed);
  }

  /** Makes a call with plain values in place of attributes, as the SDK's document client has them. */
  async callWithDocuments(action: string, request: object) {
    const fields = Object.entries(request).flatMap(([name, value]) =>
      value === undefined ? [] : [[name, ATTRIBUTE_FIELDS.includes(name) ? attributesOf(value) : value]],
    );
    const input = Object.fromEntries(fields);
    const { Item, Items, LastEvaluatedKey }: Answer = await (this.#items?.serve(action, input) ??
      this.call(action, input));
    return {
      Item: Item && documentOf(Item),
      Items: Items?.map(documentOf),
      LastEvaluatedKey: LastEvaluatedKey && documentOf(LastEvaluatedKey),
    };
  }

  /** Every later call must be for this table. dynalite would read its definition from the disk again for each action. */
  async useTable(name: string): Promise<void> {
    const definition = Object(await promisify((done) => this.#store.getTable(name, done))());
    this.#items = new LevelItems(this.#store, definition);
    this.#store.getTable = (_, ...rest) => Object(rest.at(-1))(null, definition);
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
