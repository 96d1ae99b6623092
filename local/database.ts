// DynamoDB for local mode: dynalite, on LevelDB. It checks no credentials, so it gets no port: the SDK reaches it
// through streams inside this process.
import { Agent, type Server } from "node:http";
import { duplexPair } from "node:stream";
import {
  CreateTableCommand,
  DescribeTableCommand,
  DynamoDBClient,
  ResourceInUseException,
} from "@aws-sdk/client-dynamodb";
import { DynamoDBDocumentClient, PutCommand, paginateScan } from "@aws-sdk/lib-dynamodb";
import dynalite from "dynalite";
import type { TableAccess } from "../adapters/store/items.ts";
import type { Clock } from "../core/clock.ts";
import { table } from "../core/stack/table.ts";

const TableName = "berth";

class InProcessAgent extends Agent {
  readonly #server: Server;

  constructor(server: Server) {
    super({ keepAlive: true });
    this.#server = server;
  }

  override createConnection() {
    const ignore = () => {};
    const [near, far] = duplexPair();
    this.#server.emit("connection", far);
    return Object.assign(near, {
      setKeepAlive: ignore,
      setTimeout: ignore,
      setNoDelay: ignore,
      ref: ignore,
      unref: ignore,
    });
  }
}

/** With no `path` it lives in memory. */
export async function openDatabase(path: string | undefined, clock: Clock): Promise<TableAccess> {
  // Every setting is given, so that nothing is taken from the user's own AWS configuration.
  const client = new DynamoDBClient({
    endpoint: "http://127.0.0.1",
    region: "local",
    credentials: { accessKeyId: "local", secretAccessKey: "local" },
    defaultsMode: "standard",
    useFipsEndpoint: false,
    useDualstackEndpoint: false,
    retryMode: "standard",
    maxAttempts: 3,
    requestHandler: { httpAgent: new InProcessAgent(dynalite({ path, createTableMs: 0 })) },
  });
  await client.send(new CreateTableCommand(tableDefinition())).catch((error) => {
    if (!(error instanceof ResourceInUseException)) throw error;
  });
  // dynalite finishes a new table in the background. One that a crash has left unfinished works all the same.
  for (let looks = 0; looks < 50; looks++) {
    if ((await client.send(new DescribeTableCommand({ TableName }))).Table?.TableStatus === "ACTIVE") break;
    await clock.sleep(2);
  }
  return { client: DynamoDBDocumentClient.from(client), name: TableName, clock, isOnlyWriter: path !== undefined };
}

/** dynalite updates an item's indexes before the item, so a crash in between can drop an unfinished job from them. */
export async function repairIndexes({ client }: TableAccess): Promise<void> {
  const unfinished = { TableName, FilterExpression: `attribute_exists(${table.indexes.byLane.partitionKey})` };
  for await (const { Items = [] } of paginateScan({ client }, unfinished)) {
    for (const Item of Items) await client.send(new PutCommand({ TableName, Item }));
  }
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
