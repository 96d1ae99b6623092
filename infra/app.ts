import { App, CfnOutput, Stack } from "aws-cdk-lib";
import { Repository } from "aws-cdk-lib/aws-ecr";
import { Berth } from "./berth.ts";

const app = new App();
const stack = new Stack(app, app.node.tryGetContext("stackName") ?? "Berth");
const names: string[] = app.node.tryGetContext("ecrRepositories")?.split(",") ?? [];
const ecrRepositories = names.map((name, index) => Repository.fromRepositoryName(stack, `Repository${index}`, name));
const { api } = new Berth(stack, "Berth", { ecrRepositories });
new CfnOutput(stack, "ApiUrl", { value: api.apiEndpoint });
