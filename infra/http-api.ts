import { AccessLogField, AccessLogFormat } from "aws-cdk-lib/aws-apigateway";
import {
  CfnStage,
  HttpApi,
  type HttpRoute,
  type HttpStage,
  LogGroupLogDestination,
} from "aws-cdk-lib/aws-apigatewayv2";
import { HttpIamAuthorizer } from "aws-cdk-lib/aws-apigatewayv2-authorizers";
import type { ILogGroup } from "aws-cdk-lib/aws-logs";
import type { Construct } from "constructs";

/** API Gateway refuses a format that lacks the request's id. */
const ACCESS_LOG = {
  requestId: AccessLogField.contextRequestId(),
  requestTime: AccessLogField.contextRequestTime(),
  httpMethod: AccessLogField.contextHttpMethod(),
  path: AccessLogField.contextPath(),
  status: AccessLogField.contextStatus(),
  "identity.userArn": AccessLogField.contextIdentityUserArn(),
  "identity.sourceIp": AccessLogField.contextIdentitySourceIp(),
};

/**
 * An HTTP API that demands IAM unless a route says otherwise, and logs every request. The stage that `HttpApi` makes
 * by itself takes no log settings, so this class makes the default stage, under the same id.
 */
export class LoggedHttpApi extends HttpApi {
  override readonly defaultStage: HttpStage;

  constructor(scope: Construct, id: string, logs: ILogGroup) {
    super(scope, id, { defaultAuthorizer: new HttpIamAuthorizer(), createDefaultStage: false });
    this.defaultStage = this.addStage("DefaultStage", {
      autoDeploy: true,
      accessLogSettings: {
        destination: new LogGroupLogDestination(logs),
        format: AccessLogFormat.custom(JSON.stringify(ACCESS_LOG)),
      },
    });
  }

  /** Limits the rate of each of `routes`, which are given by their keys. */
  throttle(routes: Map<string, HttpRoute[]>, limits: { perSecond: number; burst: number }): void {
    // Escape hatch: `HttpStage` can throttle every route alike, but has no setting for a single route.
    const stage = this.defaultStage.node.defaultChild;
    if (!(stage instanceof CfnStage))
      throw new Error("This version of the CDK builds an HTTP stage in an unknown way.");
    // The CDK passes this property on unchecked, so its keys are spelled as CloudFormation spells them.
    const settings = { ThrottlingRateLimit: limits.perSecond, ThrottlingBurstLimit: limits.burst };
    stage.routeSettings = Object.fromEntries([...routes.keys()].map((key) => [key, settings]));
    // API Gateway refuses settings for a route that does not exist yet.
    stage.node.addDependency(...[...routes.values()].flat());
  }
}
