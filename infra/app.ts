import { App, CfnOutput, Stack } from "aws-cdk-lib";
import { Repository } from "aws-cdk-lib/aws-ecr";
import { Berth } from "./berth.ts";

const app = new App();
const stack = new Stack(app, app.node.tryGetContext("stackName") ?? "Berth");
// The construct's props, from cdk.json's context or `--context berth=JSON`. Repositories are given by name.
const context = app.node.tryGetContext("berth") ?? {};
const { ecrRepositories = [], ...props } = typeof context === "string" ? JSON.parse(context) : context;
const repository = (name: string, index: number) => Repository.fromRepositoryName(stack, `Repository${index}`, name);
const { api } = new Berth(stack, "Berth", { ...props, ecrRepositories: ecrRepositories.map(repository) });
new CfnOutput(stack, "ApiUrl", { value: api.apiEndpoint });
