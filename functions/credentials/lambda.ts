import { handle } from "hono/aws-lambda";
import { awsServices } from "../aws/services.ts";
import { credentialsApi } from "./credentials.ts";

export const handler = handle(credentialsApi(awsServices(process.env)));
