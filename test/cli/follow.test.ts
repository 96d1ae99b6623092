import { expect, it } from "vitest";
import { Client } from "../../cli/client.ts";
import { follow } from "../../cli/follow.ts";
import { placed, stopRequested, withdrawn } from "../../core/job/lifecycle.ts";
import { Plane } from "../support/plane.ts";
import { hostWith, place } from "../support/records.ts";

it("gives a follower the verdict of a job whose placement was taken back before the job ended", async () => {
  const plane = await Plane.start();
  const client = new Client((path, request) => plane.api.request(path, request));
  const id = await plane.submit({ commands: "true" });
  const change = (how) => plane.services.jobs.update(id, how);

  await change((job) => placed(job, place([job], [hostWith("local")], 0)[0].decision.placement, 0));
  const seen = await client.job(id);
  await change((job) => stopRequested(withdrawn(job, seen.attempts[0].id, 0), 0));
  expect(await follow(client, seen, { onFrame() {} })).toMatchObject({ attempts: [], verdict: { reason: "stopped" } });
});
