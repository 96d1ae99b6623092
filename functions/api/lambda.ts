import { handle } from "hono/aws-lambda";
import * as z from "zod";
import { awsServices } from "../aws/services.ts";
import { createApi } from "./api.ts";
import { Refusal } from "./problem.ts";

const signed = z.object({ authorizer: z.object({ iam: z.object({ userArn: z.string() }) }) });

export const handler = handle(
  createApi(awsServices(process.env), ({ env }) => {
    // API Gateway has checked the signature. This keeps a route that lost its authorizer from being open.
    const request = signed.safeParse(env.requestContext);
    if (!request.success) throw new Refusal(403, "Sign the request with AWS Signature Version 4.");
    return request.data.authorizer.iam.userArn;
  }),
);
