import { ArnFormat, RemovalPolicy, Stack } from "aws-cdk-lib";
import { CfnStage, HttpApi, HttpMethod, HttpNoneAuthorizer } from "aws-cdk-lib/aws-apigatewayv2";
import { HttpIamAuthorizer } from "aws-cdk-lib/aws-apigatewayv2-authorizers";
import { HttpLambdaIntegration } from "aws-cdk-lib/aws-apigatewayv2-integrations";
import { ManagedPolicy, PolicyStatement } from "aws-cdk-lib/aws-iam";
import type { IFunction } from "aws-cdk-lib/aws-lambda";
import { LogGroup } from "aws-cdk-lib/aws-logs";
import { Construct } from "constructs";
import { gatewayRoutes } from "../core/routes.ts";
import type { Settings } from "./props.ts";

const LOGGED = ["requestTime", "httpMethod", "path", "status", "identity.userArn", "identity.sourceIp"];
/** A stranger's request to a route without IAM runs a function before it is refused. */
const OPEN_ROUTE_RATE = { ThrottlingRateLimit: 500, ThrottlingBurstLimit: 200 };

/** The HTTP API, and the two policies that say who may call what. */
export class Gateway extends Construct {
  readonly api = new HttpApi(this, "Api", { defaultAuthorizer: new HttpIamAuthorizer() });
  readonly url = `https://${this.api.apiId}.execute-api.${Stack.of(this).region}.${Stack.of(this).urlSuffix}`;
  readonly userPolicy = this.#policy("UserPolicy", "Run jobs on Berth", ["GET/v1/*", "POST/v1/*"]);
  readonly adminPolicy = this.#policy("AdminPolicy", "Manage Berth's fleets, secrets and jobs", ["*"]);

  constructor(scope: Construct, id: string, deployment: string, { logRetention }: Settings) {
    super(scope, id);
    // Under any other prefix it takes a line of the account's one resource policy for logs, which may be full.
    const logGroupName = `/aws/vendedlogs/berth/${deployment}`;
    const logs = new LogGroup(this, "AccessLogs", {
      logGroupName,
      retention: logRetention,
      removalPolicy: RemovalPolicy.DESTROY,
    });
    const stage = this.api.defaultStage?.node.defaultChild;
    const format = JSON.stringify(Object.fromEntries(LOGGED.map((name) => [name, `$context.${name}`])));
    if (stage instanceof CfnStage) stage.accessLogSettings = { destinationArn: logs.logGroupArn, format };
  }

  route({ api, credentials }: Record<"api" | "credentials", IFunction>): void {
    const add = (key: string, integration: HttpLambdaIntegration, authorizer?: HttpNoneAuthorizer) => {
      const [method, path = ""] = key.split(" ");
      return this.api.addRoutes({
        path,
        methods: Object.values(HttpMethod).filter((one) => one === method),
        integration,
        authorizer,
      });
    };
    const main = new HttpLambdaIntegration("Api", api);
    for (const key of [...gatewayRoutes.user, ...gatewayRoutes.admin]) add(key, main);
    const open = [
      ...add(gatewayRoutes.doorbell, main, new HttpNoneAuthorizer()),
      ...add(
        gatewayRoutes.credentials,
        new HttpLambdaIntegration("Credentials", credentials),
        new HttpNoneAuthorizer(),
      ),
    ];
    const stage = this.api.defaultStage?.node.defaultChild;
    if (!(stage instanceof CfnStage)) return;
    stage.routeSettings = { [gatewayRoutes.doorbell]: OPEN_ROUTE_RATE, [gatewayRoutes.credentials]: OPEN_ROUTE_RATE };
    stage.node.addDependency(...open);
  }

  #policy(id: string, description: string, calls: string[]): ManagedPolicy {
    const stack = Stack.of(this);
    // The stage is spelled out, since a `*` there would also match a method and the start of a path.
    const arnOf = (call: string) =>
      stack.formatArn({
        service: "execute-api",
        resource: this.api.apiId,
        resourceName: `$default/${call}`,
        arnFormat: ArnFormat.SLASH_RESOURCE_NAME,
      });
    const statements = [
      new PolicyStatement({ actions: ["execute-api:Invoke"], resources: calls.map(arnOf) }),
      // For `berth use`.
      new PolicyStatement({ actions: ["cloudformation:DescribeStacks"], resources: [stack.stackId] }),
    ];
    return new ManagedPolicy(this, id, { description, statements });
  }
}
