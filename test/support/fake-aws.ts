// Stand-ins for the services that the functions call, spoken to by the real SDK over HTTP. They keep state, and have
// the quirks that Berth must allow for.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import dynalite from "dynalite";
import { FakeEc2 } from "./fake-ec2.ts";
import { FakeS3 } from "./fake-s3.ts";

export class AwsError extends Error {
  constructor(name) {
    super(name);
    this.name = name;
  }
}

export class FakeAws {
  s3 = new FakeS3();
  ec2 = new FakeEc2();
  parameters = new Map();
  /** JSON operations by name, such as SendMessage. */
  operations = {};

  static async start() {
    const aws = new FakeAws();
    aws.#addParameterStore();
    aws.operations.GetProducts = (query) => aws.ec2.products(query);
    const dynamo = dynalite({ createTableMs: 0 });
    aws.server = createServer((request, response) => {
      if (request.headers["x-amz-target"]?.startsWith("DynamoDB")) dynamo.emit("request", request, response);
      else void aws.#serve(request, response);
    });
    await once(aws.server.listen(0, "127.0.0.1"), "listening");
    aws.url = `http://127.0.0.1:${aws.server.address().port}`;
    return aws;
  }

  /** `deliver(queueUrl, body)` is given each message that the queue accepts. */
  addQueues(deliver) {
    const seen = new Set();
    this.operations.SendMessage = ({ QueueUrl, MessageBody, MessageGroupId, MessageDeduplicationId, DelaySeconds }) => {
      const isFifo = QueueUrl.endsWith(".fifo");
      if (isFifo && (DelaySeconds || !MessageGroupId || !MessageDeduplicationId))
        throw new AwsError("InvalidParameterValue");
      if (!isFifo || !seen.has(MessageDeduplicationId)) deliver(QueueUrl, MessageBody, DelaySeconds);
      seen.add(MessageDeduplicationId);
      return { MD5OfMessageBody: createHash("md5").update(MessageBody).digest("hex") };
    };
  }

  addStateMachine(arn, interpreter) {
    const names = new Set();
    this.operations.StartExecution = ({ stateMachineArn, name, input }) => {
      if (stateMachineArn !== arn) throw new AwsError("StateMachineDoesNotExist");
      if (!/^[\w-]{1,80}$/.test(name)) throw new AwsError("InvalidName");
      if (names.has(name)) throw new AwsError("ExecutionAlreadyExists");
      names.add(name);
      interpreter.start(name, JSON.parse(input));
      return {};
    };
    this.operations.SendTaskSuccess = ({ taskToken, output }) => {
      if (!interpreter.succeed(taskToken, JSON.parse(output))) throw new AwsError("TaskTimedOut");
      return {};
    };
  }

  stop() {
    this.server.closeAllConnections();
    this.server.close();
  }

  #addParameterStore() {
    const find = (name) => {
      if (name.startsWith("/aws/service/")) return { Value: this.ec2.publicImage(name) };
      if (!this.parameters.has(name)) throw new AwsError("ParameterNotFound");
      return this.parameters.get(name);
    };
    Object.assign(this.operations, {
      PutParameter: (parameter) => this.parameters.set(parameter.Name, parameter) && {},
      GetParameter: ({ Name, WithDecryption }) => ({
        Parameter: { Value: WithDecryption || find(Name).Type !== "SecureString" ? find(Name).Value : "ciphertext" },
      }),
      GetParametersByPath: ({ Path, NextToken = 0 }) => {
        const all = [...this.parameters.keys()].filter((name) => name.startsWith(Path));
        const end = Number(NextToken) + 10;
        const Parameters = all.slice(end - 10, end).map((Name) => ({ Name, Value: "ciphertext", LastModifiedDate: 1 }));
        return { Parameters, NextToken: end < all.length ? String(end) : undefined };
      },
      DeleteParameter: ({ Name }) => find(Name) && this.parameters.delete(Name) && {},
    });
  }

  async #serve(request, response) {
    if (request.url.startsWith("/api/")) return this.onApiRequest(request, response);
    const body = await buffer(request);
    const operation = request.headers["x-amz-target"]?.split(".").at(-1);
    const url = new URL(request.url, this.url);
    const [, invoked] = /^\/2015-03-31\/functions\/(.+)\/invocations$/.exec(url.pathname) ?? [];
    if (invoked) return this.#invoke(decodeURIComponent(invoked), body, response);
    if (request.headers.authorization?.includes("/ec2/"))
      return this.ec2.serve(new URLSearchParams(body.toString()), response);
    if (!operation) return this.s3.serve(request, url, body, response);
    try {
      response.end(JSON.stringify(await this.operations[operation](JSON.parse(body))));
    } catch (error) {
      response
        .writeHead(error instanceof AwsError ? 400 : (error.status ?? 500))
        .end(JSON.stringify({ __type: error.name, message: error.message }));
    }
  }

  /** A function's own failure is an HTTP 200 with a header. */
  async #invoke(name, body, response) {
    try {
      response.end(JSON.stringify((await this.operations.Invoke(name, JSON.parse(body))) ?? null));
    } catch (error) {
      response.writeHead(200, { "x-amz-function-error": "Unhandled" });
      response.end(JSON.stringify({ errorType: error.name, errorMessage: error.message }));
    }
  }
}
