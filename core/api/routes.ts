// The HTTP API's routes, as data. The OpenAPI document is made from them, and a test holds the server to them.
import * as z from "zod";
import { cloudFleetFile } from "../capacity/fleet.ts";
import { archive } from "../files/archive.ts";
import { fleetRequest } from "../host/ssh.ts";
import { jobView } from "../job/job.ts";
import { batchSizes } from "../limits.ts";
import { access, accessRequest } from "../protocol/attach.ts";
import { jobFile } from "../spec/job-file.ts";
import { checkList, jobPage, logPage, offerList, outputList, secretList, uploadTicket } from "./bodies.ts";
import { fleetView } from "./fleet-view.ts";

/** On AWS, a request under this prefix is an admin's. */
export const ADMIN_PREFIX = "/admin";

/** API Gateway's own routes. IAM decides who may call each, and that is all that tells an admin from a user. */
export const gatewayRoutes = {
  user: ["GET /v1/{proxy+}", "POST /v1/{proxy+}"],
  admin: ["PUT /v1/{proxy+}", "DELETE /v1/{proxy+}", `ANY ${ADMIN_PREFIX}/{proxy+}`],
  /** Hosts and jobs have no AWS identity, and send tokens of their own. */
  doorbell: "POST /v1/doorbell/{host}",
  credentials: "GET /v1/credentials/{attempt}",
};

const flag = z.stringbool().default(false);
const attempt = z.coerce.number().int().min(1).optional();

export const queries = {
  jobs: z.object({
    all: flag,
    limit: z.coerce.number().int().min(1).max(batchSizes.listPage).default(batchSizes.listPage),
    cursor: z
      .string()
      .regex(/^(all|queued|placed)\.[\w#]{0,40}$/, "is not one that a page gave.")
      .optional(),
  }),
  logs: z.object({ attempt, cursor: z.coerce.number().int().min(0).default(0), live: flag }),
  outputs: z.object({ attempt }),
  part: z.object({ attempt, path: z.string(), part: z.coerce.number().int().min(0) }),
  fleets: z.object({ cursor: z.string().max(100).optional() }),
  drain: z.object({ undo: flag }),
  remove: z.object({ force: flag }),
};

export interface Route {
  summary: string;
  query?: z.ZodObject;
  body?: z.ZodType;
  answer?: z.ZodType;
}

const named = z.object({ name: z.string() });

export const routes: Record<string, Route> = {
  "POST /v1/jobs": { summary: "Submit a job, with an optional Idempotency-Key", body: jobFile, answer: jobView },
  "POST /v1/offers": { summary: "Where a job would run, and the price", body: jobFile, answer: offerList },
  "GET /v1/jobs": { summary: "List the unfinished jobs, or all", query: queries.jobs, answer: jobPage },
  "GET /v1/jobs/{job}": { summary: "Read a job by its id, the start of its id, or its name", answer: jobView },
  "POST /v1/jobs/{job}/stop": { summary: "Stop a job, as its owner or an admin", answer: jobView },
  "GET /v1/jobs/{job}/logs": { summary: "Read a page of an attempt's log", query: queries.logs, answer: logPage },
  "POST /v1/jobs/{job}/access": {
    summary: "Let a key into a running job, as its owner or an admin",
    body: accessRequest,
    answer: access,
  },
  "GET /v1/jobs/{job}/outputs": { summary: "List a job's outputs", query: queries.outputs, answer: outputList },
  "GET /v1/jobs/{job}/outputs/part": {
    summary: "Get the URL of a part of an output",
    query: queries.part,
    answer: z.object({ url: z.string() }),
  },
  "POST /v1/files": { summary: "Ask where to upload an archive", body: archive, answer: uploadTicket },
  "GET /v1/secrets": { summary: "List the secrets' names", answer: secretList },
  "PUT /v1/secrets/{name}": {
    summary: "Set a secret, as an admin",
    body: z.object({ value: z.string() }),
    answer: named,
  },
  "DELETE /v1/secrets/{name}": { summary: "Remove a secret, as an admin", answer: named },
  "GET /v1/fleets": {
    summary: "List fleets and their hosts",
    query: queries.fleets,
    answer: z.object({ fleets: z.array(fleetView), next: z.string().nullable() }),
  },
  "PUT /v1/fleets/{name}": {
    summary: "Apply a fleet, as an admin",
    body: z.union([fleetRequest, cloudFleetFile]),
    answer: fleetView,
  },
  "POST /v1/fleets/{name}/drain": {
    summary: "Drain a fleet or a host, as an admin",
    query: queries.drain,
    answer: fleetView,
  },
  "DELETE /v1/fleets/{name}": {
    summary: "Remove a fleet or a host, as an admin",
    query: queries.remove,
    answer: fleetView,
  },
  "GET /v1/doctor": { summary: "Check what jobs depend on", answer: checkList },
  "GET /v1/openapi.json": { summary: "This document", answer: z.looseObject({}) },
  [gatewayRoutes.doorbell]: { summary: "A shim asks for its host to be checked, with the host's token" },
  [gatewayRoutes.credentials]: {
    summary: "A job fetches its role's credentials, with the attempt's token",
    answer: z.object({
      AccessKeyId: z.string(),
      SecretAccessKey: z.string(),
      Token: z.string(),
      Expiration: z.string(),
    }),
  },
};
