import { expect, it } from "vitest";
import { GiB, MINUTE } from "../../core/units.ts";
import { Machine } from "./machine.ts";
import { addOwnHost, runUsers } from "./users.ts";
import { World } from "./world.ts";

/** All that was held against a host, an instance or a job, in a run whose only fault is an inactive `link`. */
async function blamedIn(seed, without) {
  const world = Object.assign(new World(seed, { without }), { rates: { "inactive link": 1 } });
  const blamed = new Set();
  const { audit, table, ec2 } = world;
  const sawWrite = audit.sawWrite.bind(audit);
  audit.sawWrite = (key, record) => {
    const causes = [record?.silence?.message, record?.enrolment?.error, record?.launches?.lastFault?.message];
    // An instance that is still booting does not answer, and that is its own doing.
    for (const cause of causes) if (cause && cause !== "did not answer") blamed.add(cause);
    sawWrite(key, record);
  };
  await world.run({ nodes: "0..2", idle_duration: 0 }, async () => {
    if (seed % 2 === 0) addOwnHost(world, new Machine(world, "own-0", { cpus: 2, memoryBytes: 16 * GiB }));
    await runUsers(world);
    const isOver = () => table.records("job").every(({ verdict }) => verdict);
    await world.until(() => isOver() && ec2.alive.length + audit.leftovers().length === 0, MINUTE);
  });
  return { blamed: [...blamed], violations: audit.violations, struck: world.struck.get("inactive link") };
}

it.each([1, 2, 3, 4, 5, 6, 7, 8])(
  "counts an inactive link against no host, boot or job, with seed %i",
  async (seed) => {
    expect(await blamedIn(seed)).toEqual({ blamed: [], violations: [], struck: 1 });
  },
);

it("notices when Lambda's refusal is taken for any other error", async () => {
  expect((await blamedIn(1, "link errors")).blamed).toContain("Berth failed: ResourceNotReadyException");
});
