// A table in memory, which the real SDK reaches through streams inside this process.
import { Agent } from "node:http";
import { duplexPair } from "node:stream";
import { CreateTableCommand, DescribeTableCommand, DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { DynamoDBDocumentClient } from "@aws-sdk/lib-dynamodb";
import dynalite from "dynalite";
import { tableDefinition } from "../../local/database.ts";

class InProcessAgent extends Agent {
  #server;

  constructor(server) {
    super({ keepAlive: true });
    this.#server = server;
  }

  createConnection() {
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

export async function memoryTable(clock) {
  const client = new DynamoDBClient({
    endpoint: "http://127.0.0.1",
    region: "local",
    requestHandler: { httpAgent: new InProcessAgent(dynalite({ createTableMs: 0 })) },
  });
  const { TableName } = (await client.send(new CreateTableCommand(tableDefinition()))).TableDescription;
  while ((await client.send(new DescribeTableCommand({ TableName }))).Table.TableStatus !== "ACTIVE")
    await clock.sleep(2);
  return { client: DynamoDBDocumentClient.from(client), name: TableName, clock };
}
