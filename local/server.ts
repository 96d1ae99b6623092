// The API on loopback, behind a token.

import { userInfo } from "node:os";
import { serve } from "@hono/node-server";
import { LOCAL_FLEET } from "../core/host.ts";
import { createApi } from "../functions/api/api.ts";
import { bears } from "../functions/api/bearer.ts";
import { Refusal } from "../functions/api/problem.ts";
import { checkHost } from "../functions/hosts/check.ts";
import type { Services } from "../functions/services.ts";

export const LOCAL_HOST = LOCAL_FLEET;

export interface ServerOptions {
  token: string;
  onRequest(): void;
  stop(): void;
}

/** Resolves with its URL. */
export function serveApi(services: Services, { token, onRequest, stop }: ServerOptions): Promise<string> {
  const owner = userName();
  const api = createApi(services, ({ req }) => {
    if (!bears(req.header("authorization"), token)) {
      throw new Refusal(401, "Send Authorization: Bearer TOKEN, with the token from local.json in BERTH_HOME.");
    }
    onRequest();
    return owner;
  });
  api.get("/local/status", async (context) => context.json({ unfinishedJobs: await unfinishedJobs(services) }));
  api.post("/local/stop", async (context) => {
    const answer = context.json({ unfinishedJobs: await unfinishedJobs(services) });
    stop();
    return answer;
  });

  const fetch = async (request: Request) => {
    const submits = request.method === "POST" && request.url.endsWith("/v1/jobs");
    if (submits && bears(request.headers.get("authorization"), token)) await lookAgainIfAiling(services);
    return api.fetch(request);
  };
  return new Promise((resolve) => {
    serve({ fetch, hostname: "127.0.0.1", port: 0 }, ({ port }) => resolve(`http://127.0.0.1:${port}`));
  });
}

/** A user who has just started Docker, or cleared the disk, should not be refused on old news. */
async function lookAgainIfAiling(services: Services): Promise<void> {
  const { health } = (await services.hosts.get(LOCAL_HOST)) ?? {};
  if (!health || health.engineProblem || health.problem) await checkHost(services, LOCAL_HOST);
}

export async function unfinishedJobs({ jobs }: Services): Promise<number> {
  const lanes = [await jobs.inLane("queued", 1000), await jobs.inLane("placed", 1000)];
  return (await jobs.getAll(lanes.flat().map(({ id }) => id))).filter(({ verdict }) => !verdict).length;
}

/** A container may run under an id that has no name. */
function userName(): string {
  try {
    return userInfo().username;
  } catch {
    return `uid-${process.getuid?.()}`;
  }
}
