// Once a job's record has been deleted, nobody can publish its ending.
import { expect, it } from "vitest";
import { publishEnding } from "../../control/jobs/change.ts";
import { deleteJob } from "../../control/jobs/deletion.ts";
import { Plane } from "../support/plane.ts";
import { until } from "../support/scratch.ts";

it("publishes an event that came to be owed after the deletion had read the job", async () => {
  const plane = await Plane.start();
  const { services } = plane;
  const id = await plane.submit({ commands: "true" });
  await plane.deliver(id);
  await plane.execute(plane.executions[0]);
  await until(async () => (await plane.check()) ?? (await plane.reservations()).length === 0);
  const asRead = await plane.job(id);

  services.events = { publish: () => Promise.reject(new Error("EventBridge is down")) };
  await publishEnding(services, asRead);
  await expect(deleteJob(services, id, asRead)).rejects.toThrow("EventBridge is down");
  expect((await plane.job(id)).followUp.owed).toEqual(["event"]);

  const published = [];
  services.events = { publish: async ({ job }) => published.push(job.id) };
  await deleteJob(services, id, asRead);
  expect([published, await plane.job(id)]).toEqual([[id], undefined]);
});
