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
import { FakeGateway } from "./fake-gateway.ts";
import { startMoto } from "./moto.ts";
import { scratchFolder } from "./scratch.ts";
import { Template } from "./template.ts";

export class MotoStack {
  errors = [];
  #handlers = new Map();
  #queues = new Map();

  static async deploy(props) {
    const stack = new MotoStack();
    stack.runner = createServer(async (request, response) =>
      response.end(JSON.stringify(await stack.#run(await json(request)))),
    );
    await once(stack.runner.listen(0, "127.0.0.1"), "listening");
    stack.moto = await startMoto({ RUNNER_URL: `http://127.0.0.1:${stack.runner.address().port}` });
    stack.folder = scratchFolder("cdk");

    const env = { ...process.env, AWS_ENDPOINT_URL: stack.moto.url, CDK_HOME: stack.folder };
    // From another folder, so that it neither builds nor finds an app to synthesize.
    await promisify(execFile)("cdk", ["bootstrap", "aws://123456789012/us-east-1", "--no-notices"], {
      env,
      cwd: stack.folder,
    });
    const flags = [
      "--method=direct",
      "--require-approval=never",
      "--no-notices",
      "--build=true",
      `--output=${stack.folder}`,
    ];
    await promisify(execFile)("cdk", ["deploy", ...flags, `--context=berth=${JSON.stringify(props)}`], { env }).catch(
      (error) => {
        throw new Error(`${error.stderr.slice(-500)}${readFileSync(stack.moto.logFile, "utf8").slice(-2000)}`);
      },
    );

    const lambda = new LambdaClient({ endpoint: stack.moto.url });
    const { Functions } = await lambda.send(new ListFunctionsCommand({}));
    stack.invoke = async (id, event) => {
      const { FunctionName } = Functions.find((one) => one.FunctionName.includes(id.split(":").at(-1)));
      return JSON.parse(
        (
          await lambda.send(new InvokeCommand({ FunctionName, Payload: JSON.stringify(event) }))
        ).Payload.transformToString(),
      );
    };
    stack.template = new Template(stack.folder);
    stack.gateway = new FakeGateway(stack.template, stack.invoke);
    return stack;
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

  async #run({ name, variables, event }) {
    const handler = this.#handlerOf(name, variables);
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
    if (event.ResponseURL) event.ResponseURL = event.ResponseURL.replace(/^http:\/\/[^/]+/, this.moto.url);
    return handler(event).then(
      (payload) => ({ payload, failed: false }),
      (error) => onError(error) && { payload: { errorType: error.name, errorMessage: error.message }, failed: true },
    );
  }

  #handlerOf(name, variables) {
    if (!this.#handlers.has(name)) {
      const { Metadata } = new Template(this.folder).all("AWS::Lambda::Function").find(({ id }) => name.includes(id));
      // Nothing resolves a bucket's own host name here, and with an address the SDK puts it in the path.
      const endpoint = this.moto.url.replace("localhost", "127.0.0.1");
      this.#handlers.set(
        name,
        bundled(join(this.folder, Metadata["aws:asset:path"]), { ...variables, AWS_ENDPOINT_URL: endpoint }, () => {}),
      );
    }
    return this.#handlers.get(name);
  }
}
