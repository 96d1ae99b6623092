// Gives a job its `role`. The AWS SDKs fetch credentials from a URL with a token, and again before they run out.
import { createHmac } from "node:crypto";
import { Hono } from "hono";
import type { Host } from "../../core/host/host.ts";
import { findAttempt, jobIdOf } from "../../core/job/job.ts";
import { bears } from "../api/bearer.ts";
import { ApiError } from "../api/problem.ts";
import { type Api, serve } from "../api/router.ts";
import type { Services } from "../ports/services.ts";

/** Made from a secret of its host's, which no job there can read, so it need not be stored. */
export const attemptToken = ({ ssh }: Host, attemptId: string): string =>
  createHmac("sha256", ssh?.doorbellToken ?? "")
    .update(attemptId)
    .digest("base64url");

export function credentialsApi({ jobs, hosts, roles, log }: Services): Api {
  const api: Api = new Hono();
  serve(api, "GET /v1/credentials/{attempt}", async ({ params: { attempt: attemptId }, header, reply }) => {
    const job = await jobs.get(jobIdOf(attemptId));
    const attempt = findAttempt(job, attemptId);
    const host = attempt?.verdict === null ? await hosts.get(attempt.host) : undefined;
    if (!roles || !job?.spec.role || !host?.ssh || !bears(header("authorization"), attemptToken(host, attemptId))) {
      throw new ApiError(401, "Send the token of an attempt that has a role and has not ended.");
    }
    log.info("credentials given", { jobId: job.id, attemptId, role: job.spec.role, owner: job.owner });
    return reply(await roles.assume(job.spec.role, `berth-${attemptId}`), 200, {
      "cache-control": "no-store",
    });
  });
  return api.onError((error) => {
    if (error instanceof ApiError) return error.toResponse();
    log.error("role not assumed", { error });
    // The SDKs show these two fields of a 4xx answer.
    return Response.json(
      { Code: error.name, Message: `Berth could not assume the job's role: ${error.message}` },
      { status: error.name === "AccessDenied" ? 403 : 500 },
    );
  });
}
