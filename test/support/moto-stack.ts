// The real `cdk bootstrap` and `cdk deploy`, to moto. It invokes each function here, where the bundle that was
// deployed runs with the variables that moto has for it. moto has no HTTP API, so that is the stand-in's.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { promisify } from "node:util";
import { InvokeCommand, LambdaClient, ListFunctionsCommand } from "@aws-sdk/client-lambda";
import { LocalQueue } from "../../local/queue.ts";
import { bundled } from "./bundles.ts";
import { notifyCleanup } from "./custom-resource.ts";
import { FakeGateway } from "./fake-gateway.ts";
import { startMoto } from "./moto.ts";
import { scratchFolder } from "./scratch.ts";
import { Template } from "./template.ts";

export class MotoStack {
  errors = [];
  #handlers = new Map();
  #queues = new Map();
  #variables = new Map();
  #functions;

  /** `checkout` is the built repository whose app is deployed. */
  static async deploy(props, checkout = ".") {
    const stack = new MotoStack();
    stack.runner = createServer(async (request, response) =>
      response.end(JSON.stringify(await stack.#run(await json(request)))),
    );
    await once(stack.runner.listen(0, "127.0.0.1"), "listening");
    stack.moto = await startMoto({ RUNNER_URL: `http://127.0.0.1:${stack.runner.address().port}` });
    stack.folder = scratchFolder("cdk");
    // From another folder, so that it neither builds nor finds an app to synthesize.
    await stack.#cdk(stack.folder, "bootstrap", "aws://123456789012/us-east-1");
    await stack.deploy(props, checkout);
    return stack;
  }

  /** Called again, it deploys over the stack that is there. */
  async deploy(props, checkout = ".") {
    const flags = ["--method=direct", "--require-approval=never", "--build=true", `--output=${this.folder}`];
    // moto does not remember a parameter that had its default value.
    flags.push("--no-previous-parameters");
    await this.#cdk(checkout, "deploy", ...flags, `--context=berth=${JSON.stringify(props)}`);
    this.#handlers.clear();
    this.template = new Template(this.folder);
    this.gateway = new FakeGateway(this.template, (id, event) => this.invoke(id, event));
  }

  /** moto tells a custom resource only of its creation, so the clean-up is told of the deletion from here. */
  async destroy() {
    const answer = await notifyCleanup(this, "Delete");
    if (answer.Status !== "SUCCESS") throw new Error(answer.Reason);
    await this.#cdk(this.folder, "destroy", "--force", `--app=${this.folder}`);
  }

  async invoke(id, event) {
    const lambda = new LambdaClient({ endpoint: this.moto.url });
    this.#functions ??= (await lambda.send(new ListFunctionsCommand({}))).Functions;
    const { FunctionName } = this.#functions.find((one) => one.FunctionName.includes(id.split(":").at(-1)));
    const { Payload } = await lambda.send(new InvokeCommand({ FunctionName, Payload: JSON.stringify(event) }));
    return JSON.parse(Payload.transformToString());
  }

  sweep() {
    return this.invoke(
      this.template.all("AWS::Events::Rule").find((rule) => rule.ScheduleExpression).Targets[0].Arn,
      {},
    );
  }

  async stop() {
    await this.moto.stop();
    this.runner.close();
  }

  #cdk(cwd, ...args) {
    const env = { ...process.env, AWS_ENDPOINT_URL: this.moto.url, CDK_HOME: this.folder };
    return promisify(execFile)("cdk", [...args, "--no-notices"], { env, cwd }).catch((error) => {
      throw new Error(`${error.stderr.slice(-500)}${readFileSync(this.moto.logFile, "utf8").slice(-2000)}`);
    });
  }

  async #run({ name, variables, event }) {
    this.#variables.set(name, variables);
    const handler = (event) => this.#handlerOf(name)(event);
    const onError = (error) => this.errors.push(error);
    // moto invokes a queue's consumer inside SendMessage, where AWS would have answered already.
    if (event.Records) {
      const concurrency = event.Records[0].eventSourceARN.endsWith(".fifo") ? 1 : 4;
      if (!this.#queues.has(name))
        this.#queues.set(name, new LocalQueue({ batchSize: 1, concurrency, handle: handler, onError }));
      for (const { body } of event.Records) await this.#queues.get(name).send(JSON.parse(body));
      return { failed: false };
    }
    // It expects functions to run in Docker.
    if (event.RequestType === "Create") event.ResponseURL = event.ResponseURL.replace(/^http:\/\/[^/]+/, this.moto.url);
    return handler(event).then(
      (payload) => ({ payload, failed: false }),
      (error) => onError(error) && { payload: { errorType: error.name, errorMessage: error.message }, failed: true },
    );
  }

  #handlerOf(name) {
    if (!this.#handlers.has(name)) {
      const { Metadata } = new Template(this.folder).all("AWS::Lambda::Function").find(({ id }) => name.includes(id));
      // Nothing resolves a bucket's own host name here, and with an address the SDK puts it in the path.
      const endpoint = this.moto.url.replace("localhost", "127.0.0.1");
      this.#handlers.set(
        name,
        bundled(
          join(this.folder, Metadata["aws:asset:path"]),
          { ...this.#variables.get(name), AWS_ENDPOINT_URL: endpoint },
          () => {},
        ),
      );
    }
    return this.#handlers.get(name);
  }
}
