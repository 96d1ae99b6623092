// What `cdk synth` makes, brought to life against the fakes: the table, the queues' consumers, the state machine and
// each function's bundle and environment all come from the template.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { CreateTableCommand, DynamoDBClient, ScanCommand } from "@aws-sdk/client-dynamodb";
import { Client } from "../../cli/client.ts";
import { systemClock as clock } from "../../core/clock.ts";
import { LocalQueue } from "../../local/queue.ts";
import { Interpreter } from "../../local/states/interpreter.ts";
import { FakeAws } from "./fake-aws.ts";
import { scratchFolder, until } from "./scratch.ts";

/** `props` are the construct's. */
export function synth(props = {}) {
  const folder = scratchFolder("cdk");
  // `npm test` has built already.
  execFileSync(
    "npx",
    [
      "cdk",
      "synth",
      "--quiet",
      "--no-notices",
      "--build",
      "true",
      "--output",
      folder,
      "--context",
      `berth=${JSON.stringify(props)}`,
    ],
    {
      stdio: "pipe",
    },
  );
  const { Resources } = JSON.parse(readFileSync(join(folder, "Berth.template.json"), "utf8"));
  const all = (type) =>
    Object.entries(Resources).flatMap(([id, { Type, ...rest }]) =>
      Type === type ? [{ id, ...rest.Properties, ...rest }] : [],
    );
  return { folder, Resources, all };
}

export class Stack {
  endings = [];
  errors = [];
  /** What executions have given their steps. */
  history = [];
  dropsDoorbells = false;
  droppedDoorbells = 0;
  #handlers = new Map();

  static async deploy(template = synth()) {
    const stack = new Stack();
    stack.template = template;
    stack.aws = await FakeAws.start();
    await stack.#createTable();
    stack.#loadFunctions();
    stack.#connect();
    return stack;
  }

  /** CloudFormation's intrinsics. A resource's name and its ARN are both its logical id. */
  resolve(value) {
    if (typeof value !== "object") return value;
    if (value["Fn::Join"]) return value["Fn::Join"][1].map((part) => this.resolve(part)).join(value["Fn::Join"][0]);
    const id = value.Ref ?? value["Fn::GetAtt"][0];
    const { Type, Properties } = this.template.Resources[id] ?? {};
    if (Type === "AWS::SQS::Queue") return `${this.aws.url}/${id}${Properties.FifoQueue ? ".fifo" : ""}`;
    if (Type === "AWS::ApiGatewayV2::Api") return `${this.aws.url}/api`;
    return (
      { "AWS::Partition": "aws", "AWS::Region": "us-east-1", "AWS::AccountId": "111111111111" }[id] ??
      (Type === "AWS::S3::Bucket" ? id.toLowerCase() : id)
    );
  }

  invoke(name, event) {
    return this.#handlers.get(this.resolve(name))(structuredClone(event), {});
  }

  /** One tick of the schedule. */
  sweep() {
    return this.invoke(this.template.all("AWS::Events::Rule")[0].Targets[0].Arn, { source: "aws.events", detail: {} });
  }

  /** A request as API Gateway hands it on, in payload format 2.0. */
  async request(method, url, body, { userArn = "arn:aws:sts::111111111111:assumed-role/Dev/one", headers = {} } = {}) {
    const [rawPath, rawQueryString = ""] = url.split("?");
    const reply = await this.invoke(this.template.all("AWS::ApiGatewayV2::Integration")[0].IntegrationUri, {
      version: "2.0",
      routeKey: "$default",
      rawPath,
      rawQueryString,
      headers: { host: "api.example.com", ...headers },
      requestContext: {
        domainName: "api.example.com",
        http: { method, path: rawPath },
        authorizer: userArn ? { iam: { userArn } } : undefined,
      },
      body: body && Buffer.from(JSON.stringify(body)).toString("base64"),
      isBase64Encoded: !!body,
    });
    const bytes = Buffer.from(reply.body, reply.isBase64Encoded ? "base64" : "utf8");
    const isJson = /json/.test(reply.headers["content-type"]);
    return { status: reply.statusCode, headers: reply.headers, bytes, body: isJson ? JSON.parse(bytes) : undefined };
  }

  /** The CLI's own client. */
  client() {
    return new Client(async (path, { method, body, headers }) => {
      const answer = await this.request(method, path, body && JSON.parse(body), { headers });
      return new Response(answer.bytes, answer);
    });
  }

  /** Runs the schedule over and over, until `look` gives something. */
  sweepUntil(look) {
    return until(async () => {
      await this.sweep();
      await clock.sleep(700);
      return look();
    }, String(look));
  }

  final(id) {
    return this.sweepUntil(async () => {
      const { body } = await this.request("GET", `/v1/jobs/${id}`);
      return body.verdict && body;
    });
  }

  async dumpTable() {
    return JSON.stringify((await this.table.client.send(new ScanCommand({ TableName: this.table.name }))).Items);
  }

  get definition() {
    const [{ DefinitionString, DefinitionSubstitutions }] = this.template.all("AWS::StepFunctions::StateMachine");
    return JSON.parse(
      DefinitionString.replace(/\$\{(\w+)\}/g, (_, name) => this.resolve(DefinitionSubstitutions[name])),
    );
  }

  async #createTable() {
    const [{ id, KeySchema, AttributeDefinitions, GlobalSecondaryIndexes, BillingMode }] =
      this.template.all("AWS::DynamoDB::Table");
    this.table = { client: new DynamoDBClient({ endpoint: this.aws.url }), name: id, clock };
    await this.table.client.send(
      new CreateTableCommand({ TableName: id, KeySchema, AttributeDefinitions, GlobalSecondaryIndexes, BillingMode }),
    );
  }

  #loadFunctions() {
    Object.assign(process.env, { AWS_ENDPOINT_URL: this.aws.url, POWERTOOLS_LOG_LEVEL: "SILENT" });
    for (const { id, Handler, Environment, Metadata } of this.template.all("AWS::Lambda::Function")) {
      const variables = Object.entries(Environment?.Variables ?? {});
      for (const [name, value] of variables) process.env[name] = this.resolve(value);
      const [file, exported] = Handler.split(".");
      this.#handlers.set(
        id,
        createRequire(import.meta.url)(join(this.template.folder, Metadata["aws:asset:path"], `${file}.cjs`))[exported],
      );
      for (const [name] of variables) delete process.env[name];
    }
  }

  #connect() {
    const queues = new Map();
    for (const { EventSourceArn, FunctionName, BatchSize } of this.template.all("AWS::Lambda::EventSourceMapping")) {
      const url = this.resolve(EventSourceArn);
      const handle = (event) => this.invoke(FunctionName, event);
      queues.set(
        url,
        new LocalQueue({
          batchSize: BatchSize,
          concurrency: url.endsWith(".fifo") ? 1 : 4,
          handle,
          onError: (error) => this.errors.push(error),
        }),
      );
    }
    // Delays pass ten times as fast.
    this.aws.addQueues(async (url, body, delaySeconds = 0) => {
      if (delaySeconds > 0) await clock.sleep(delaySeconds * 100);
      if (this.aws.server.listening) await queues.get(url).send(JSON.parse(body));
    });
    this.aws.ec2.onEvent = (event) => {
      const matches = ({ EventPattern }) =>
        EventPattern?.source.includes(event.source) && EventPattern["detail-type"].includes(event["detail-type"]);
      for (const { Targets } of this.template.all("AWS::Events::Rule").filter(matches)) {
        this.invoke(Targets[0].Arn, event).catch((error) => this.errors.push(error));
      }
    };
    // Only hosts come this way, and they do not sign.
    this.aws.onApiRequest = async ({ method, url, headers }, response) => {
      if (this.dropsDoorbells) return ++this.droppedDoorbells && response.destroy();
      const { status } = await this.request(method, url.slice("/api".length), undefined, { userArn: null, headers });
      response.writeHead(status).end();
    };
    this.aws.operations.Invoke = (name, event) => this.invoke(name, event);

    const steps = this.definition.States.Pull.Parameters.FunctionName;
    const interpreter = new Interpreter(this.definition, {
      clock,
      invoke: (event) => this.history.push(event) && this.invoke(steps, event),
      onEnd: (ending) => this.endings.push(ending),
    });
    const [{ StateMachineName }] = this.template.all("AWS::StepFunctions::StateMachine");
    this.aws.addStateMachine(`arn:aws:states:us-east-1:111111111111:stateMachine:${StateMachineName}`, interpreter);
  }
}
