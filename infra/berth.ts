// The whole control plane, as one construct.
//
//   HTTP API ► api ► dispatch queue ► dispatch ► state machine ► steps
//   schedule ► health ► check queue ► health
//   steps, health ► link ► SSH
import { fileURLToPath } from "node:url";
import { ArnFormat, Duration, FileSystem, Names, RemovalPolicy, Stack } from "aws-cdk-lib";
import { HttpApi, HttpMethod, HttpNoneAuthorizer } from "aws-cdk-lib/aws-apigatewayv2";
import { HttpIamAuthorizer } from "aws-cdk-lib/aws-apigatewayv2-authorizers";
import { HttpLambdaIntegration } from "aws-cdk-lib/aws-apigatewayv2-integrations";
import { Rule, Schedule } from "aws-cdk-lib/aws-events";
import { LambdaFunction } from "aws-cdk-lib/aws-events-targets";
import { PolicyStatement } from "aws-cdk-lib/aws-iam";
import { Architecture, Code, type FunctionOptions, Function as Lambda, Runtime } from "aws-cdk-lib/aws-lambda";
import { SqsEventSource } from "aws-cdk-lib/aws-lambda-event-sources";
import { LogGroup, RetentionDays } from "aws-cdk-lib/aws-logs";
import { Queue } from "aws-cdk-lib/aws-sqs";
import { DefinitionBody, StateMachine } from "aws-cdk-lib/aws-stepfunctions";
import { Construct } from "constructs";
import { cloudFleetFile } from "../core/cloud/fleet.ts";
import { describeProblem, parseDocument } from "../core/spec/problems.ts";
import type { StackEnvironment } from "../core/stack-environment.ts";
import { stateMachine } from "../core/state-machine.ts";
import { ec2Rights } from "./ec2-rights.ts";
import { Network } from "./network.ts";
import type { BerthProps } from "./props.ts";
import { Storage } from "./storage.ts";

/** API Gateway gives up after 30 seconds. */
const timeouts = { api: 25, dispatch: 60, steps: 240, health: 600, link: 200, events: 30 };
type FunctionName = keyof typeof timeouts;

/** The build puts the other bundles beside this one. */
const bundled = (path: string) => fileURLToPath(new URL(path, import.meta.url));

export class Berth extends Construct {
  readonly api: HttpApi;
  readonly stateMachine: StateMachine;

  constructor(scope: Construct, id: string, props: BerthProps = {}) {
    super(scope, id);
    const { removalPolicy = RemovalPolicy.RETAIN, ecrRepositories = [], maxInstances = 10, machineImages = {} } = props;
    const { fleets = [{ name: "default", nodes: "0.." }] } = props;
    for (const fleet of fleets) {
      const parsed = parseDocument(cloudFleetFile, fleet);
      if (!parsed.ok) throw new Error(`The fleet ${fleet.name}: ${parsed.problems.map(describeProblem).join(" ")}`);
    }
    const network = new Network(this, "Network", props);
    const { table, bucket } = new Storage(this, "Storage", removalPolicy);
    const dispatchQueue = this.#queue("DispatchQueue", "dispatch", true);
    const checkQueue = this.#queue("CheckQueue", "health", false);

    // The machine invokes `steps`, and `steps` answers the machine. Naming it ahead breaks that circle.
    const stateMachineName = Names.uniqueResourceName(this, { maxLength: 80, separator: "-" });
    const stateMachineArn = Stack.of(this).formatArn({
      service: "states",
      resource: "stateMachine",
      resourceName: stateMachineName,
      arnFormat: ArnFormat.COLON_RESOURCE_NAME,
    });
    this.api = new HttpApi(this, "Api", { defaultAuthorizer: new HttpIamAuthorizer() });
    const link = this.#function("link", {});
    const vpcLink = this.#function("link", {}, "VpcLink", {
      vpc: network.vpc,
      vpcSubnets: { subnets: network.subnets },
      securityGroups: [network.link],
      allowPublicSubnet: true,
    });
    const cloud = {
      deployment: stateMachineName,
      subnetIds: network.subnets.map(({ subnetId }) => subnetId),
      securityGroupId: network.instances.securityGroupId,
      maxInstances,
      images: machineImages,
      fleets,
    };
    const parameterPrefix = `/berth/${stateMachineName}`;
    const environment: StackEnvironment = {
      BERTH_LINK_FUNCTION: link.functionName,
      BERTH_SHIM_BUILD: FileSystem.fingerprint(bundled("shim.cjs")),
      BERTH_PARAMETER_PREFIX: parameterPrefix,
      BERTH_API_URL: this.api.apiEndpoint,
      BERTH_ECR_REPOSITORIES: ecrRepositories.map(({ repositoryUri }) => repositoryUri).join(","),
      BERTH_VPC_LINK_FUNCTION: vpcLink.functionName,
      BERTH_CLOUD: JSON.stringify(cloud),
      BERTH_TABLE: table.tableName,
      BERTH_BUCKET: bucket.bucketName,
      BERTH_DISPATCH_QUEUE: dispatchQueue.queueUrl,
      BERTH_CHECK_QUEUE: checkQueue.queueUrl,
      BERTH_STATE_MACHINE: stateMachineArn,
    };
    const api = this.#function("api", environment);
    const dispatch = this.#function("dispatch", environment);
    const steps = this.#function("steps", environment);
    const health = this.#function("health", environment);

    const events = this.#function("events", environment);

    this.stateMachine = new StateMachine(this, "StateMachine", {
      stateMachineName,
      definitionBody: DefinitionBody.fromString(JSON.stringify(stateMachine("${Steps}"))),
      definitionSubstitutions: { Steps: steps.functionArn },
    });
    const integration = new HttpLambdaIntegration("Api", api);
    this.api.addRoutes({ path: "/{proxy+}", integration });
    // Hosts have no AWS identity. The function checks each one's own token.
    this.api.addRoutes({
      path: "/v1/doorbell/{host}",
      methods: [HttpMethod.POST],
      integration,
      authorizer: new HttpNoneAuthorizer(),
    });
    dispatch.addEventSource(new SqsEventSource(dispatchQueue, { batchSize: 10 }));
    health.addEventSource(new SqsEventSource(checkQueue, { batchSize: 1 }));
    new Rule(this, "Sweep", { schedule: Schedule.rate(Duration.minutes(1)), targets: [new LambdaFunction(health)] });

    const detailType = ["EC2 Spot Instance Interruption Warning", "EC2 Instance State-change Notification"];
    new Rule(this, "Ec2Events", {
      eventPattern: { source: ["aws.ec2"], detailType },
      targets: [new LambdaFunction(events)],
    });

    const imageNames = [machineImages, ...fleets.map((fleet) => Object(fleet.machine_images))].flatMap((images) =>
      Object.values<string>(images),
    );
    const rights = ec2Rights(
      network,
      stateMachineName,
      imageNames.filter((name) => name.startsWith("/")),
    );
    for (const right of [...rights.launch, ...rights.readImages]) dispatch.addToRolePolicy(right);
    for (const right of [...rights.launch, ...rights.tend, ...rights.readCatalogue]) health.addToRolePolicy(right);
    table.grant(events, "dynamodb:GetItem", "dynamodb:PutItem");
    for (const one of [api, dispatch]) table.grant(one, "dynamodb:DeleteItem");
    for (const one of [dispatch, events]) checkQueue.grantSendMessages(one);
    for (const one of [dispatch, health]) bucket.grantRead(one, "catalogue/*");
    bucket.grantPut(health, "catalogue/*");

    const allow = (action: string, ...functions: Lambda[]) => {
      for (const one of functions)
        one.addToRolePolicy(new PolicyStatement({ actions: [action], resources: [stateMachineArn] }));
    };
    allow("states:StartExecution", dispatch, health);
    allow("states:SendTaskSuccess", steps, health);
    steps.grantInvoke(this.stateMachine);
    for (const one of [api, dispatch, steps, health])
      table.grant(one, "dynamodb:GetItem", "dynamodb:PutItem", "dynamodb:Query");
    for (const one of [api, steps, health]) {
      dispatchQueue.grantSendMessages(one);
      checkQueue.grantSendMessages(one);
    }
    const parameters = [Stack.of(this).formatArn({ service: "ssm", resource: `parameter${parameterPrefix}/*` })];
    const allowParameters = (one: Lambda, ...actions: string[]) =>
      one.addToRolePolicy(new PolicyStatement({ actions, resources: parameters }));
    allowParameters(api, "ssm:GetParameter", "ssm:GetParametersByPath", "ssm:PutParameter", "ssm:DeleteParameter");
    allowParameters(health, "ssm:GetParameter", "ssm:DeleteParameter");
    allowParameters(steps, "ssm:GetParameter");
    allowParameters(dispatch, "ssm:GetParameter", "ssm:PutParameter", "ssm:DeleteParameter");
    for (const one of [api, steps, health]) for (const copy of [link, vpcLink]) copy.grantInvoke(one);
    for (const repository of ecrRepositories) repository.grantPull(steps);
    table.grant(health, "dynamodb:DeleteItem");
    bucket.grantRead(api);
    bucket.grantPut(api, "files/*");
    // A signed URL has the rights of the function that signed it.
    for (const keys of ["logs/*", "outputs/*"]) bucket.grantPut(health, keys);
    for (const keys of ["files/*", "outputs/*"]) bucket.grantRead(health, keys);
  }

  #queue(id: string, consumer: FunctionName, fifo: boolean): Queue {
    const shared = { fifo: fifo || undefined, enforceSSL: true };
    const deadLetters = new Queue(this, `${id}DeadLetters`, { ...shared, retentionPeriod: Duration.days(14) });
    return new Queue(this, id, {
      ...shared,
      // A failed batch holds up its FIFO group for this long, so it is as short as Lambda allows.
      visibilityTimeout: Duration.seconds(timeouts[consumer] + 5),
      deadLetterQueue: { queue: deadLetters, maxReceiveCount: 5 },
    });
  }

  #function(
    name: FunctionName,
    environment: Record<string, string>,
    title = name.charAt(0).toUpperCase() + name.slice(1),
    more: FunctionOptions = {},
  ): Lambda {
    const id = `${title}Function`;
    return new Lambda(this, id, {
      code: Code.fromAsset(bundled(`functions/${name}`)),
      handler: "index.handler",
      runtime: Runtime.NODEJS_24_X,
      architecture: Architecture.ARM_64,
      memorySize: 512,
      timeout: Duration.seconds(timeouts[name]),
      environment,
      ...more,
      logGroup: new LogGroup(this, `${id}Logs`, {
        retention: RetentionDays.ONE_MONTH,
        removalPolicy: RemovalPolicy.DESTROY,
      }),
    });
  }
}
