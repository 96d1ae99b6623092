// Gives a job its `role`. The AWS SDKs fetch credentials from a URL with a token, and again before they run out.
import { createHmac } from "node:crypto";
import { Hono } from "hono";
import type { Host } from "../../core/host/host.ts";
import { findAttempt, jobIdOf } from "../../core/job/job.ts";
import { bears } from "../api/bearer.ts";
import { ApiError } from "../api/problem.ts";
import type { Services } from "../ports/services.ts";

/** Made from a secret of its host's, which no job there can read, so it need not be stored. */
export const attemptToken = ({ ssh }: Host, attemptId: string): string =>
  createHmac("sha256", ssh?.doorbellToken ?? "")
    .update(attemptId)
    .digest("base64url");

export function credentialsApi({ jobs, hosts, roles, log }: Services) {
  return new Hono()
    .get("/v1/credentials/:attempt{[0-9A-Z]{26}-[0-9]{1,6}}", async (context) => {
      const attemptId = context.req.param("attempt");
      const job = await jobs.get(jobIdOf(attemptId));
      const attempt = findAttempt(job, attemptId);
      const host = attempt?.verdict === null ? await hosts.get(attempt.host) : undefined;
      if (
        !roles ||
        !job?.spec.role ||
        !host?.ssh ||
        !bears(context.req.header("authorization"), attemptToken(host, attemptId))
      ) {
        return new ApiError(401, "Send the token of an attempt that has a role and has not ended.").toResponse();
      }
      log.info("credentials given", { jobId: job.id, attemptId, role: job.spec.role, owner: job.owner });
      return context.json(await roles.assume(job.spec.role, `berth-${attemptId}`), 200, {
        "cache-control": "no-store",
      });
    })
    .onError((error) => {
      log.error("role not assumed", { error });
      // The SDKs show these two fields of a 4xx answer.
      return Response.json(
        { Code: error.name, Message: `Berth could not assume the job's role: ${error.message}` },
        { status: error.name === "AccessDenied" ? 403 : 500 },
      );
    });
}
