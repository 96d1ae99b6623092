// What the page may ask for. It can read, and stop a job; nothing else of the API is passed on.
import { posix } from "node:path";
import { pipeline } from "node:stream/promises";
import type { HttpBindings } from "@hono/node-server";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { Hono } from "hono";
import { ApiError, parseQuery } from "../../control/api/problem.ts";
import type { LogPage } from "../../core/api/bodies.ts";
import { routes } from "../../core/api/routes.ts";
import { codeOf, messageOf } from "../../core/errors.ts";
import { chunkOf } from "../../core/protocol/log-frames.ts";
import { outputName } from "../../core/spec/paths.ts";
import { type Entry, writeTar } from "../../transfer/tar.ts";
import type { Client } from "../client.ts";
import { entriesOf } from "../files/download.ts";
import { JobIndex } from "./job-index.ts";

export type PageRoutes = Hono<{ Bindings: HttpBindings }>;

export function pageRoutes(client: Client, target: string, warn: (message: string) => void): PageRoutes {
  const index = new JobIndex(client);
  return new Hono<{ Bindings: HttpBindings }>()
    .get("/target", (context) => context.json({ name: target }))
    .get("/fleets", async (context) => context.json(await client.fleets()))
    .get("/jobs", async (context) => context.json(await index.list(context.req.query())))
    .get("/jobs/:job", async (context) => context.json(index.note(await client.job(context.req.param("job")))))
    .post("/jobs/:job/stop", async (context) => context.json(await client.stop(context.req.param("job"))))
    .get("/jobs/:job/logs", async (context) => {
      const { attempt = 1, cursor } = parseQuery(routes["GET /v1/jobs/{job}/logs"].query, context.req.query());
      const { frames, ...rest } = await client.logs(context.req.param("job"), attempt, cursor);
      return context.json<LogPage>({ chunks: frames.map(chunkOf), ...rest });
    })
    .get("/jobs/:job/output", async (context) => {
      const { req, env } = context;
      const { attempt } = parseQuery(routes["GET /v1/jobs/{job}/outputs"].query, req.query());
      const output = (await client.outputs(req.param("job"), attempt)).find(({ path }) => path === req.query("path"));
      if (!output) throw new ApiError(404, "The job has no such output.");
      const name = posix.basename(outputName(output.path)).replace(/^\.$/, "output");
      env.outgoing.setHeader(
        "content-disposition",
        `attachment; filename*=UTF-8''${encodeURIComponent(name.replace(/['()*]/g, "_"))}.tar`,
      );
      env.outgoing.setHeader("content-type", "application/x-tar");
      // A failure breaks the connection, so that the browser does not keep half a tar as a whole one.
      await pipeline(writeTar(under(name, entriesOf(client, req.param("job"), output))), env.outgoing).catch(
        (error) => {
          if (codeOf(error) !== "ERR_STREAM_PREMATURE_CLOSE")
            warn(`Could not download ${output.path}: ${messageOf(error)}`);
        },
      );
      return RESPONSE_ALREADY_SENT;
    });
}

/** A stored archive's root is ".", which is no name to unpack a file under. */
async function* under(root: string, entries: AsyncIterable<Entry>): AsyncGenerator<Entry> {
  for await (const { name, linkname = "", ...entry } of entries)
    yield {
      ...entry,
      name: posix.join(root, name),
      linkname: entry.type === "link" ? posix.join(root, linkname) : linkname,
    };
}
