// Every route of the HTTP API, declared once.

import * as z from "zod";
import { JOB_ID_PATTERN } from "../array/ids.ts";
import { type CloudFleet, cloudFleetFile } from "../capacity/fleet.ts";
import { grouping, usageRow } from "../cost/report.ts";
import { archive } from "../files/archive.ts";
import { LOCAL_FLEET } from "../host/host.ts";
import { type FleetRequest, fleetName, fleetRequest } from "../host/ssh.ts";
import { jobView } from "../job/job.ts";
import { batchSizes, inputLimits } from "../limits.ts";
import { access, accessRequest } from "../protocol/attach.ts";
import { scheduleView } from "../schedule/schedule.ts";
import { jobFile } from "../spec/job-file.ts";
import { parseWork, pipelineFile, type Work } from "../spec/pipeline-file.ts";
import { fields, type Parsed, parseDocument } from "../spec/problems.ts";
import { secretName } from "../spec/secrets.ts";
import { teamFile, teamName } from "../spec/team-file.ts";
import { auditEntry } from "../team/audit.ts";
import { teamView } from "../team/team.ts";
import {
  checkList,
  fleetPage,
  jobPage,
  logPage,
  offerList,
  outcomePage,
  outputList,
  removal,
  rerunRequest,
  roleCredentials,
  secretList,
  secretValue,
  uploadTicket,
} from "./bodies.ts";
import { fleetView } from "./fleet-view.ts";
import { bodyOf, type Route, routeTo } from "./route.ts";
import { selectorFields, timeSpan } from "./selectors.ts";

/** On AWS, a request under this prefix is an admin's. */
export const ADMIN_PREFIX = "/admin";

/** API Gateway's own routes. IAM decides who may call each, and that is all that tells an admin from a user. */
export const gatewayRoutes = {
  user: ["GET /v1/{proxy+}", "POST /v1/{proxy+}"],
  admin: ["PUT /v1/{proxy+}", "DELETE /v1/{proxy+}", `ANY ${ADMIN_PREFIX}/{proxy+}`],
  /** Hosts and jobs have no AWS identity, and send tokens of their own. */
  doorbell: "POST /v1/doorbell/{host}",
  credentials: "GET /v1/credentials/{attempt}",
} as const;

const flag = z.stringbool().default(false);
const offset = z.coerce.number().int().min(0);
const attempt = z.coerce.number().int().min(1).optional();

/** A job is named by its id, the start of its id, or its name. */
const oneJob = z.object({ job: z.string() });
const fleetOrHost = z.object({ name: z.string() });
const oneSecret = z.object({ name: secretName });
const newFleet = z.object({
  name: z
    .string()
    .refine(
      (name) => name !== LOCAL_FLEET && fleetName.safeParse(name).success,
      "is not a name that a fleet can have.",
    ),
});

const jobBody = { schema: z.union([jobFile, pipelineFile]), parse: parseWork };
const scheduleBody = {
  ...jobBody,
  parse(document: unknown): Parsed<Work & { document: Record<string, unknown> }> {
    const parsed = parseWork(document);
    return parsed.ok ? { ok: true, value: { ...parsed.value, document: Object(document) } } : parsed;
  },
};
/** A schedule has its job's name, which may hold anything, and API Gateway does not keep a slash inside one part of a path. */
const oneSchedule = bodyOf(fields({ name: z.string().min(1).max(inputLimits.nameLength) }));
const fleetBody = {
  schema: z.union([fleetRequest, cloudFleetFile]),
  // The kind of fleet is chosen first, so that the problems are only those of that kind.
  parse(document: unknown, { name }: { name: string }): Parsed<FleetRequest | CloudFleet> {
    const isCloud = "nodes" in Object(document);
    return isCloud
      ? parseDocument(cloudFleetFile, { ...Object(document), name })
      : parseDocument(fleetRequest, document);
  },
};

const oneTeam = z.object({ name: teamName });
const teamBody = {
  schema: teamFile,
  parse: (document: unknown, { name }: { name: string }) =>
    parseDocument(teamFile, z.looseObject({}).safeParse(document).success ? { ...Object(document), name } : document),
};

export const routes = {
  "POST /v1/jobs": {
    ...routeTo("submit"),
    summary: "Submit a job or a pipeline, with an optional Idempotency-Key",
    body: jobBody,
    answer: jobView,
  },
  "POST /v1/offers": {
    ...routeTo("submit"),
    summary: "Where a job would run, and the price",
    body: jobBody,
    answer: offerList,
  },
  "GET /v1/jobs": {
    ...routeTo("browse"),
    summary: "List the unfinished jobs, all jobs, or those that selectors choose",
    query: z.object({
      ...selectorFields,
      all: flag,
      limit: z.coerce.number().int().min(1).max(batchSizes.listPage).default(batchSizes.listPage),
      cursor: z
        .string()
        .regex(/^(all|waiting|queued|placed|parents|children)\.[\w#]{0,60}$/, "is not one that a page gave.")
        .optional(),
    }),
    answer: jobPage,
  },
  "GET /v1/jobs/{job}": {
    ...routeTo("read"),
    summary: "Read a job by its id, the start of its id, or its name",
    params: oneJob,
    query: z.object({ preferUnfinished: flag }),
    answer: jobView,
  },
  "GET /v1/jobs/{job}/outcomes": {
    ...routeTo("read"),
    summary: "Read a page of what has become of each of an array's children, without their records",
    params: oneJob,
    query: z.object({ cursor: offset.default(0) }),
    answer: outcomePage,
  },
  "POST /v1/jobs/{job}/stop": {
    ...routeTo("stop"),
    summary: "Stop a job, as its owner or an admin",
    params: oneJob,
    answer: jobView,
  },
  "POST /v1/jobs/{job}/rerun": {
    ...routeTo("rerun"),
    summary: "Submit a job again, as its owner or an admin, with an optional Idempotency-Key",
    params: oneJob,
    body: bodyOf(rerunRequest),
    answer: jobView,
  },
  // IAM lets only admins send a DELETE.
  "POST /v1/jobs/{job}/remove": {
    ...routeTo("remove"),
    summary: "Delete a finished job with its logs, outputs and children, as its owner or an admin",
    params: oneJob,
    answer: removal,
  },
  "GET /v1/jobs/{job}/logs": {
    ...routeTo("read"),
    summary: "Read a page of an attempt's log",
    params: oneJob,
    query: z.object({
      attempt,
      cursor: offset.default(0),
      live: flag,
      before: z
        .union([z.literal("end"), offset], "must be end, or the start of a later page.")
        .optional()
        .describe("Read backwards: the page that ends here."),
      timestamps: flag,
    }),
    answer: logPage,
  },
  "POST /v1/jobs/{job}/access": {
    ...routeTo("attach"),
    summary: "Let a key into a running job, as its owner or an admin",
    params: oneJob,
    body: bodyOf(accessRequest),
    answer: access,
  },
  "GET /v1/jobs/{job}/outputs": {
    ...routeTo("read"),
    summary: "List a job's outputs, or a page of those of a parent's children",
    params: oneJob,
    query: z.object({ attempt, cursor: offset.default(0) }),
    answer: outputList,
  },
  "GET /v1/jobs/{job}/outputs/part": {
    ...routeTo("read"),
    summary: "Get the URL of a part of an output",
    params: oneJob,
    query: z.object({ attempt, path: z.string(), part: offset, index: offset.optional(), step: z.string().optional() }),
    answer: z.object({ url: z.string() }),
  },
  "POST /v1/files": {
    ...routeTo("browse"),
    summary: "Ask where to upload an archive",
    body: bodyOf(archive.strict()),
    answer: uploadTicket,
  },
  "POST /v1/schedules": {
    ...routeTo("schedule.apply"),
    summary: "Make or update the schedule of a job or a pipeline, as its owner or an admin",
    body: scheduleBody,
    answer: scheduleView.extend({ isNew: z.boolean() }),
  },
  "GET /v1/schedules": {
    ...routeTo("browse"),
    summary: "List the schedules",
    query: z.object({ cursor: z.string().max(inputLimits.nameLength).optional() }),
    answer: z.object({ schedules: z.array(scheduleView), next: z.string().nullable() }),
  },
  "POST /v1/schedules/pause": {
    ...routeTo("schedule.pause"),
    summary: "Pause a schedule, as its owner or an admin",
    body: oneSchedule,
    answer: scheduleView,
  },
  "POST /v1/schedules/resume": {
    ...routeTo("schedule.resume"),
    summary: "Resume a schedule, as its owner or an admin",
    body: oneSchedule,
    answer: scheduleView,
  },
  "POST /v1/schedules/trigger": {
    ...routeTo("schedule.trigger"),
    summary: "Make a run of a schedule now, as its owner or an admin, with an optional Idempotency-Key",
    body: oneSchedule,
    answer: jobView,
  },
  "POST /v1/schedules/remove": {
    ...routeTo("schedule.remove"),
    summary: "Remove a schedule and leave its runs, as its owner or an admin",
    body: oneSchedule,
    answer: scheduleView,
  },
  "GET /v1/secrets": { ...routeTo("browse"), summary: "List the secrets' names", answer: secretList },
  "PUT /v1/secrets/{name}": {
    ...routeTo("secret.set"),
    summary: "Set a secret, as an admin",
    params: oneSecret,
    body: bodyOf(secretValue),
    answer: z.object({ name: z.string() }),
  },
  "DELETE /v1/secrets/{name}": {
    ...routeTo("secret.remove"),
    summary: "Remove a secret, as an admin",
    params: oneSecret,
    answer: z.object({ name: z.string() }),
  },
  "GET /v1/fleets": {
    ...routeTo("browse"),
    summary: "List fleets and their hosts",
    query: z.object({ cursor: z.string().max(100).optional() }),
    answer: fleetPage,
  },
  "PUT /v1/fleets/{name}": {
    ...routeTo("fleet.apply"),
    summary: "Apply a fleet, as an admin",
    params: newFleet,
    body: fleetBody,
    answer: fleetView,
  },
  "POST /v1/fleets/{name}/drain": {
    ...routeTo("fleet.drain"),
    summary: "Drain a fleet or a host, as an admin",
    params: fleetOrHost,
    query: z.object({
      undo: flag,
      reason: z.string().max(inputLimits.drainReasonLength).optional().describe("It is shown wherever the host is."),
    }),
    answer: fleetView,
  },
  "DELETE /v1/fleets/{name}": {
    ...routeTo("fleet.remove"),
    summary: "Remove a fleet or a host, as an admin",
    params: fleetOrHost,
    query: z.object({
      force: flag,
      fleetOnly: flag.describe("Never take the name for a host's, even if no fleet has it any more."),
    }),
    answer: fleetView,
  },
  "GET /v1/teams": {
    ...routeTo("browse"),
    summary: "List the teams, with what each holds and has spent",
    answer: z.object({ teams: z.array(teamView) }),
  },
  "PUT /v1/teams/{name}": {
    ...routeTo("team.apply"),
    summary: "Apply a team, as an admin",
    params: oneTeam,
    body: teamBody,
    answer: teamView,
  },
  "DELETE /v1/teams/{name}": {
    ...routeTo("team.remove"),
    summary: "Remove a team, as an admin",
    params: oneTeam,
    answer: z.object({ name: z.string() }),
  },
  "GET /v1/usage": {
    ...routeTo("browse"),
    summary: "Add up what jobs have used and cost",
    query: z.object({
      since: timeSpan.prefault("30d").describe("Whole days in UTC, from the one that was this long ago."),
      by: grouping.default("owner"),
      team: selectorFields.team,
    }),
    answer: z.object({ usage: z.array(usageRow) }),
  },
  "GET /v1/audit": {
    ...routeTo("audit.read"),
    summary: "Read a page of who did what, the newest first, as an admin",
    query: z.object({
      since: timeSpan.prefault("7d"),
      cursor: z.string().max(100).optional(),
    }),
    answer: z.object({ entries: z.array(auditEntry), next: z.string().nullable() }),
  },
  "GET /v1/doctor": { ...routeTo("browse"), summary: "Check what jobs depend on", answer: checkList },
  "GET /v1/openapi.json": { ...routeTo("browse"), summary: "This document", answer: z.looseObject({}) },
  [gatewayRoutes.doorbell]: {
    ...routeTo("token"),
    summary: "A shim asks for its host to be checked, with the host's token",
    params: z.object({ host: z.string().regex(/^[a-z0-9-]{1,60}$/, "is not a host's name.") }),
    query: z.object({ heartbeat: flag.describe("The host is only showing that it is alive, and needs no check.") }),
    answer: undefined,
  },
  [gatewayRoutes.credentials]: {
    ...routeTo("token"),
    summary: "A job fetches its role's credentials, with the attempt's token",
    params: z.object({
      attempt: z.string().regex(new RegExp(`^${JOB_ID_PATTERN}-[0-9]{1,6}$`), "is not an attempt's id."),
    }),
    answer: roleCredentials,
  },
} satisfies Record<string, Route>;

type Routes = typeof routes;
export type RouteKey = keyof Routes;
export type ParamsOf<Key extends RouteKey> = z.output<Routes[Key]["params"]>;
export type QueryOf<Key extends RouteKey> = z.output<Routes[Key]["query"]>;
export type BodyOf<Key extends RouteKey> = Extract<ReturnType<Routes[Key]["body"]["parse"]>, { ok: true }>["value"];
export type AnswerOf<Key extends RouteKey> = z.output<Routes[Key]["answer"]>;
