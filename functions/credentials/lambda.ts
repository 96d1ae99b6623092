import { handle } from "hono/aws-lambda";
import { awsServices } from "../../adapters/aws/services.ts";
import { credentialsApi } from "../../control/jobs/role-credentials.ts";

export const handler = handle(credentialsApi(awsServices(process.env)));
