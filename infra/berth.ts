// The whole control plane, as one construct.
//
//   HTTP API ► api ► dispatch queue ► dispatch ► state machine ► steps
//   schedule ► health ► check queue ► health ◄ events ◄ EC2
//   api, steps, health ► link ► SSH
//   a job's ending ► notice queue ► notices ► HTTPS
//   a user's state machine ► tasks
import { ArnFormat, CfnOutput, CustomResource, Duration, Names, RemovalPolicy, Stack } from "aws-cdk-lib";
import type { HttpApi } from "aws-cdk-lib/aws-apigatewayv2";
import { type OnEventOptions, Rule, Schedule } from "aws-cdk-lib/aws-events";
import { LambdaFunction } from "aws-cdk-lib/aws-events-targets";
import { type IRole, type ManagedPolicy, PermissionsBoundary } from "aws-cdk-lib/aws-iam";
import type { IFunction } from "aws-cdk-lib/aws-lambda";
import { SqsEventSource } from "aws-cdk-lib/aws-lambda-event-sources";
import { DefinitionBody, StateMachine } from "aws-cdk-lib/aws-stepfunctions";
import { IAM_MINIMIZE_POLICIES } from "aws-cdk-lib/cx-api";
import { Construct } from "constructs";
import { API_OUTPUT_DESCRIPTION } from "../core/stack/environment.ts";
import { stateMachine } from "../core/stack/state-machine.ts";
import { BUDGET_REACHED, JOB_ENDED } from "../core/stack/task.ts";
import { Alarms } from "./alarms.ts";
import { consumers } from "./function-limits.ts";
import { Functions } from "./functions.ts";
import { Gateway } from "./gateway.ts";
import { Network } from "./network.ts";
import { type BerthProps, withDefaults } from "./props.ts";
import { Queues } from "./queues.ts";
import { grantRights } from "./rights.ts";
import { shareKeyWithSpot } from "./spot-key.ts";
import { Storage } from "./storage.ts";

export class Berth extends Construct {
  readonly api: HttpApi;
  readonly stateMachine: StateMachine;
  /** Attach this policy to the users and roles that may run jobs. */
  readonly userPolicy: ManagedPolicy;
  /** Attach this policy to the users and roles that may also manage fleets, secrets and other people's jobs. */
  readonly adminPolicy: ManagedPolicy;
  /** Each of `jobRoles` must trust this role. Berth adds that trust to a role that is created in the same stack. */
  readonly credentialsRole: IRole;
  /** The function that `BerthRunJob` invokes. Whoever may invoke it may run jobs. */
  readonly taskFunction: IFunction;
  readonly #deployment: string;

  constructor(scope: Construct, id: string, given: BerthProps = {}) {
    super(scope, id);
    const props = withDefaults(given);
    // IAM allows a role 10,240 characters of inline policy. With this flag the CDK merges statements to stay under it.
    this.node.setContext(IAM_MINIMIZE_POLICIES, true);
    if (props.permissionsBoundary) PermissionsBoundary.of(this).apply(props.permissionsBoundary);

    // This name tags the instances, and is also the state machine's. The state machine and the `steps` function each need
    // the other's ARN, so the state machine's ARN is worked out from the name before either exists.
    const deployment = Names.uniqueResourceName(this, { maxLength: 80, separator: "-" });
    const stateMachineArn = Stack.of(this).formatArn({
      service: "states",
      resource: "stateMachine",
      resourceName: deployment,
      arnFormat: ArnFormat.COLON_RESOURCE_NAME,
    });
    const parts = {
      props,
      deployment,
      stateMachineArn,
      parameterPrefix: `/berth/${deployment}`,
      spotMayUseKey: props.kmsKey && shareKeyWithSpot(this, props.kmsKey),
      storage: new Storage(this, "Storage", props),
      network: new Network(this, "Network", props, deployment),
      queues: new Queues(this, "Queues", deployment),
      gateway: new Gateway(this, "Gateway", deployment, props),
    };
    const { queues, gateway } = parts;
    const functions = new Functions(this, "Functions", parts);
    grantRights(functions, parts);
    gateway.route(functions);

    // Escape hatch: local mode runs this same definition and does not load the CDK, so it is not built from the CDK's
    // states. The tests check it with asl-validator, and run it on moto's engine.
    this.stateMachine = new StateMachine(this, "StateMachine", {
      stateMachineName: deployment,
      definitionBody: DefinitionBody.fromString(JSON.stringify(stateMachine(functions.steps.functionArn))),
    });
    functions.steps.grantInvoke(this.stateMachine);
    functions.dispatch.addEventSource(new SqsEventSource(queues.dispatch, consumers.dispatch));
    functions.health.addEventSource(new SqsEventSource(queues.check, consumers.health));
    functions.notices.addEventSource(new SqsEventSource(queues.notices, consumers.notices));
    const detailType = ["EC2 Spot Instance Interruption Warning", "EC2 Instance State-change Notification"];
    new Rule(this, "Ec2Events", {
      eventPattern: { source: ["aws.ec2"], detailType },
      targets: [new LambdaFunction(functions.events)],
    });

    // CloudFormation deletes in the reverse of the order in which it creates. The clean-up comes after all that it
    // needs, so that those things are still there when it runs.
    const needed = [...this.node.children];
    // Escape hatch: the CDK's `Provider` would add a function of its own, only to send the one answer that ours sends.
    const cleanup = new CustomResource(this, "Cleanup", {
      serviceToken: functions.cleanup.functionArn,
      resourceType: "Custom::BerthCleanup",
      // The teams have no resource of their own. If a deploy that added one were rolled back, the last release's function
      // would be told to delete it, and would take that for the end of the stack.
      properties: {
        EmptiesBucket: String(props.removalPolicy === RemovalPolicy.DESTROY),
        Teams: props.teams.length > 0 ? Stack.of(this).toJsonString(props.teams) : undefined,
      },
    });
    cleanup.node.addDependency(...needed);

    // The first sweep writes to the bucket and may launch instances. It comes after the clean-up, so that a deploy
    // which fails at any point has either made nothing of the kind, or runs the clean-up as it rolls back.
    const sweep = new Rule(this, "Sweep", {
      schedule: Schedule.rate(Duration.minutes(1)),
      targets: [new LambdaFunction(functions.health)],
    });
    sweep.node.addDependency(cleanup);
    new Alarms(this, "Alarms", parts).node.addDependency(sweep);

    ({ api: this.api, userPolicy: this.userPolicy, adminPolicy: this.adminPolicy } = gateway);
    this.credentialsRole = functions.roleOf(functions.credentials);
    this.taskFunction = functions.tasks;
    this.#deployment = deployment;
    new CfnOutput(this, "ApiUrl", { value: gateway.url, description: API_OUTPUT_DESCRIPTION });
    new CfnOutput(this, "UserPolicyArn", {
      value: this.userPolicy.managedPolicyArn,
      description: "For those who may run jobs",
    });
    new CfnOutput(this, "AdminPolicyArn", {
      value: this.adminPolicy.managedPolicyArn,
      description: "For those who manage Berth",
    });
  }

  /**
   * Makes a rule for the ending of each of this installation's jobs, children included. To narrow it, give an
   * `eventPattern` such as `{ detail: { job: { state: ["failed"] } } }`.
   */
  onJobEnded(id: string, options: OnEventOptions = {}): Rule {
    return this.#onEvent(JOB_ENDED, id, options);
  }

  /** Makes a rule for each time that a team reaches 80% or 100% of its budget. */
  onBudgetReached(id: string, options: OnEventOptions = {}): Rule {
    return this.#onEvent(BUDGET_REACHED, id, options);
  }

  #onEvent(event: { source: string; detailType: string }, id: string, given: OnEventOptions): Rule {
    const { target, crossStackScope, ...options } = given;
    const rule = new Rule(crossStackScope ?? this, id, options);
    const { source, detailType } = event;
    rule.addEventPattern({ source: [source], detailType: [detailType], detail: { deployment: [this.#deployment] } });
    rule.addTarget(target);
    return rule;
  }
}
