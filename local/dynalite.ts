// Calls dynalite's actions as its own server does, with no SDK, signature or HTTP in between. Those took much of local
// mode's CPU time. These modules are not dynalite's public entry, so package.json pins its version.
import { createRequire } from "node:module";
import { Readable } from "node:stream";
import { promisify } from "node:util";
import type { ClassicLevel } from "classic-level";

const load = createRequire(import.meta.url);

type Attribute = { S?: string; N?: string; B?: string };
type Attributes = Record<string, Attribute>;
type Document = Record<string, unknown>;

interface Answer {
  Item?: Attributes;
  Items?: Attributes[];
  LastEvaluatedKey?: Attributes;
  Table?: { TableStatus: string };
}

interface Store {
  db: ClassicLevel & { createValueStream(range: object): Readable };
  getTable(name: string, ...rest: unknown[]): void;
}

/** The fields of a request that hold attributes. */
const ATTRIBUTE_FIELDS = ["Key", "Item", "ExpressionAttributeValues", "ExclusiveStartKey"];

export const isErrorOfType = (error: unknown, type: string): boolean =>
  String(Object(error).body?.__type).endsWith(`#${type}`);

export class Dynalite {
  readonly #store: Store;

  constructor(path: string | undefined) {
    this.#store = load("dynalite/db").create({ path, createTableMs: 0 });
    const { db } = this.#store;
    // dynalite's own stream never closes its iterator. Each query would hold on to LevelDB's buffers and old files for ever.
    db.createValueStream = (range) => {
      const values = db.values(range);
      return Readable.from(values).on("close", () => void values.close());
    };
  }

  call(action: string, request: object): Promise<Answer> {
    const { checkTypes, checkValidations } = load("dynalite/validations");
    const { types, custom } = load(`dynalite/validations/${action}`);
    return new Promise((resolve, reject) => {
      // The checks also parse the request's expressions.
      const checked = checkTypes(request, types);
      checkValidations(checked, types, custom, this.#store);
      load(`dynalite/actions/${action}`)(this.#store, checked, (error: unknown, answer: Answer) => {
        // An error with no status is the disk's. As dynalite's server does, this throws it where it ends the process.
        if (error && !Object(error).statusCode) throw error;
        if (error) reject(error);
        else resolve(answer);
      });
    });
  }

  /** Makes a call with plain values in place of attributes, as the SDK's document client has them. */
  async callWithDocuments(action: string, request: object) {
    const fields = Object.entries(request).flatMap(([name, value]) =>
      value === undefined ? [] : [[name, ATTRIBUTE_FIELDS.includes(name) ? attributesOf(value) : value]],
    );
    const { Item, Items, LastEvaluatedKey } = await this.call(action, Object.fromEntries(fields));
    return {
      Item: Item && documentOf(Item),
      Items: Items?.map(documentOf),
      LastEvaluatedKey: LastEvaluatedKey && documentOf(LastEvaluatedKey),
    };
  }

  /** dynalite would read the table's definition from the disk again for every action. */
  async rememberTable(name: string): Promise<void> {
    const definition = await promisify((done) => this.#store.getTable(name, done))();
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
  const plainValue = ({ S, N, B }: Attribute) => S ?? (N === undefined ? Buffer.from(B ?? "", "base64") : Number(N));
  // An index's entry has an empty place for each attribute that it carries and its item lacks.
  return Object.fromEntries(
    Object.entries(attributes).flatMap(([name, value]) => (value ? [[name, plainValue(value)]] : [])),
  );
}
