// What `cdk synth` makes, brought to life against the fakes: the table, the routes, the queues' consumers, the rules,
// the state machine and each function's bundle and environment all come from the template.
import { join } from "node:path";
import { CreateTableCommand, DynamoDBClient, ScanCommand } from "@aws-sdk/client-dynamodb";
import { DynamoDBDocumentClient } from "@aws-sdk/lib-dynamodb";
import { expect } from "vitest";
import { textOf } from "../../adapters/store/compression.ts";
import { Client } from "../../cli/client.ts";
import { systemClock as clock } from "../../core/clock.ts";
import { LocalQueue } from "../../local/queue.ts";
import { Interpreter } from "../../local/states/interpreter.ts";
import { Berth } from "./berth.ts";
import { bundled } from "./bundles.ts";
import { notifyCleanup } from "./custom-resource.ts";
import { FakeAws } from "./fake-aws.ts";
import { FakeGateway } from "./fake-gateway.ts";
import { refusedAmong } from "./iam.ts";
import { until } from "./scratch.ts";
import { arn, Template } from "./template.ts";

export class Stack {
  endings = [];
  errors = [];
  /** What executions have given their steps, and what the functions have printed. */
  history = [];
  lines = [];
  dropsDoorbells = false;
  droppedDoorbells = 0;
  #handlers = new Map();

  static async deploy(props = {}) {
    const stack = new Stack();
    stack.aws = await FakeAws.start();
    stack.template = Object.assign(Template.synth(props), { origin: stack.aws.url });
    await stack.#createTable();
    stack.loadFunctions();
    stack.#connect();
    return stack;
  }

  /** Makes this a new stack of the same name, in the account that the last one was in. */
  async redeploy(props) {
    await this.#requireAllowedCalls();
    this.aws.calls.clear();
    this.template = Object.assign(Template.synth(props), { origin: this.aws.url });
    this.loadFunctions();
  }

  /** Every suite ends by holding each call that a function has made to that function's role. */
  async stop() {
    this.aws.stop();
    expect(this.aws.brokenRules).toEqual([]);
    await this.#requireAllowedCalls();
  }

  async #requireAllowedCalls() {
    expect(await refusedAmong(this.aws.calls.values(), this.template)).toEqual([]);
  }

  /** `name` is a function's name or ARN. */
  invoke(name, event) {
    return this.#handlers.get(name.split(":").at(-1))(event);
  }

  /** One tick of the schedule. */
  sweep() {
    const { Targets } = this.template.all("AWS::Events::Rule").find(({ ScheduleExpression }) => ScheduleExpression);
    return this.invoke(Targets[0].Arn, { source: "aws.events", detail: {} });
  }

  request(...request) {
    return this.gateway.request(...request);
  }

  /** The CLI's own client, as the admin. */
  client() {
    return new Client(async (path, { method = "GET", body, headers }) => {
      const answer = await this.request(method, path, body && JSON.parse(body), { headers });
      return new Response(answer.bytes, answer);
    });
  }

  /** All that is stored of an attempt's stdout. A page holds one stored piece, which may be of stderr alone. */
  async stdout(id, attempt = 1, cursor = 0) {
    const { frames, next } = await this.client().logs(id, attempt, cursor);
    const text = frames.flatMap(({ stream, bytes }) => (stream === "stdout" ? bytes.toString() : [])).join("");
    return next > cursor ? text + (await this.stdout(id, attempt, next)) : text;
  }

  /** The built CLI, with this user's credentials, after `berth use`. */
  async user(name) {
    const berth = new Berth({ AWS_ENDPOINT_URL: this.aws.url, AWS_ACCESS_KEY_ID: name });
    await berth.cli("use", "Berth");
    return berth;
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

  /** Tells the custom resource of a `Create`, an `Update` or a `Delete`, and gives its answer. */
  notify(RequestType) {
    return notifyCleanup(this, RequestType);
  }

  async dumpTable() {
    const { Items } = await this.table.client.send(new ScanCommand({ TableName: this.table.name }));
    return JSON.stringify(
      Items.map(({ record, ...keys }) => ({ ...keys, record: record && textOf(record.S ?? record.B) })),
    );
  }

  get definition() {
    return JSON.parse(this.template.all("AWS::StepFunctions::StateMachine")[0].DefinitionString);
  }

  /** Again, it is a deploy. Each function signs with its own name as its access key. */
  loadFunctions(changed = {}) {
    for (const { id, Environment, Metadata } of this.template.all("AWS::Lambda::Function")) {
      const variables = {
        ...Environment?.Variables,
        ...changed,
        AWS_ENDPOINT_URL: this.aws.url,
        AWS_ACCESS_KEY_ID: id,
        AWS_LAMBDA_FUNCTION_NAME: id,
      };
      this.#handlers.set(
        id,
        bundled(
          join(this.template.folder, Metadata["aws:asset:path"]),
          variables,
          (line) => void this.lines.push(line),
        ),
      );
    }
  }

  async #createTable() {
    const [{ id, KeySchema, AttributeDefinitions, GlobalSecondaryIndexes, BillingMode }] =
      this.template.all("AWS::DynamoDB::Table");
    this.table = {
      client: DynamoDBDocumentClient.from(new DynamoDBClient({ endpoint: this.aws.url })),
      name: id,
      clock,
    };
    await this.table.client.send(
      new CreateTableCommand({ TableName: id, KeySchema, AttributeDefinitions, GlobalSecondaryIndexes, BillingMode }),
    );
  }

  #connect() {
    const { aws, template } = this;
    const onError = (error) => this.errors.push(error);
    const queues = new Map();
    for (const { EventSourceArn, FunctionName, BatchSize } of template.all("AWS::Lambda::EventSourceMapping")) {
      const handle = (event) => this.invoke(FunctionName, event);
      queues.set(
        EventSourceArn.split(":").at(-1),
        new LocalQueue({
          batchSize: BatchSize,
          concurrency: EventSourceArn.endsWith(".fifo") ? 1 : 4,
          handle,
          onError,
        }),
      );
    }
    // Delays pass ten times as fast, but take at least the second in which an array's news is merged.
    aws.addQueues(async (url, body, delaySeconds = 0) => {
      if (delaySeconds > 0) await clock.sleep(Math.max(delaySeconds * 100, 1000));
      if (aws.server.listening) await queues.get(url.split("/").at(-1)).send(JSON.parse(body));
    });
    aws.ec2.onEvent = (event) => {
      const matches = ({ EventPattern }) =>
        EventPattern?.source.includes(event.source) && EventPattern["detail-type"].includes(event["detail-type"]);
      for (const { Targets } of template.all("AWS::Events::Rule").filter(matches))
        this.invoke(Targets[0].Arn, event).catch(onError);
    };

    this.gateway = new FakeGateway(template, (name, event) => this.invoke(name, event));
    aws.onApiRequest = async (request, response) => {
      if (this.dropsDoorbells && request.url.includes("/doorbell/"))
        return ++this.droppedDoorbells && response.destroy();
      const { status, headers, bytes } = await this.gateway.handle(request);
      response.writeHead(status, headers).end(bytes);
    };
    aws.outputs = Object.values(template.resolve(template.Outputs));
    aws.operations.Invoke = (name, event, type) =>
      type === "Event" ? void this.invoke(name, event).catch(onError) : this.invoke(name, event);

    const steps = this.definition.States.Pull.Parameters.FunctionName;
    const invoke = (event) => this.history.push(event) && this.invoke(steps, event);
    const interpreter = new Interpreter(this.definition, {
      clock,
      invoke,
      onEnd: (ending) => this.endings.push(ending),
    });
    aws.addStateMachine(
      arn("states", `stateMachine:${template.all("AWS::StepFunctions::StateMachine")[0].StateMachineName}`),
      interpreter,
    );
  }
}
