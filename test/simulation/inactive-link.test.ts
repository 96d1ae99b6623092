import { expect, it } from "vitest";
import { applyOwnFleet, submit } from "./users/users.ts";
import { World } from "./world.ts";

it.each([1, 2, 3, 4, 5, 6, 7, 8])(
  "counts an inactive link against no host, boot or job, with seed %i",
  async (seed) => {
    const world = new World(seed);
    const { audit, faults } = world;
    const blamed = new Set();
    const sawWrite = audit.sawWrite.bind(audit);
    audit.sawWrite = (key, text) => {
      const { silence, enrolment, launches } = JSON.parse(text ?? "{}");
      // An instance that is still booting does not answer, and that is its own doing.
      for (const cause of [silence?.message, enrolment?.error, launches?.lastFault?.message])
        if (cause && cause !== "did not answer") blamed.add(cause);
      sawWrite(key, text);
    };
    faults.strikeNext("inactive link");
    await world.run({ max: 2, idleSeconds: 0 }, async () => {
      if (seed % 2 === 0) await applyOwnFleet(world, [{}]);
      await Promise.all([1, 2, 4].map((cpus) => submit(world, { cpus })));
      await world.settle();
    });
    expect([[...blamed], audit.violations, faults.struck.get("inactive link")]).toEqual([[], [], 1]);
  },
);
