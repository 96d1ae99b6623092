// Local mode's own loop of sweeps, on a control plane whose clock the test moves.
import { expect, it } from "vitest";
import { keepSweeping } from "../../local/plane.ts";
import { CloudPlane } from "../support/cloud-plane.ts";

it("adopts a running attempt once after a start, though another chore of every sweep fails", async () => {
  const plane = await CloudPlane.start();
  const id = await plane.submit({ env: { SECONDS: 3600 } });
  await plane.when(id, ({ state }) => state === "running");
  const generation = async () => (await plane.services.jobs.get(id)).attempts[0].execution.generation;
  const before = await generation();

  const stop = new AbortController();
  let failures = 0;
  const services = {
    ...plane.services,
    clock: { ...plane.services.clock, sleep: async () => {} },
    // The long poll of the host never returns, so that only the sweeps act on the job.
    link: { call: () => new Promise(() => {}) },
    retentionMs() {
      if (++failures === 3) stop.abort();
      throw new Error("The old jobs cannot be deleted.");
    },
  };
  await keepSweeping(services, stop.signal);
  expect([failures, await generation()]).toEqual([3, before + 1]);
});
