import { App, CfnOutput, Stack } from "aws-cdk-lib";
import { Berth } from "./berth.ts";

const app = new App();
const stack = new Stack(app, app.node.tryGetContext("stackName") ?? "Berth");
const { api } = new Berth(stack, "Berth");
new CfnOutput(stack, "ApiUrl", { value: api.apiEndpoint });
