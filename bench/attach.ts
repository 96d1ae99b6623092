// Does attach work on the first try, in every state of a job? Run with: npm run bench:attach
import { setTimeout as sleep } from "node:timers/promises";
import { attachMany } from "../test/support/attach.ts";
import { inEachPlace } from "./places.ts";

const ROUNDS = 40;

await inEachPlace({}, async (context) => {
  const { place, berth, image } = context;
  // Each round's second attach waits for another of the states that a job passes through on its way to running.
  const passing = ["provisioning", "pulling", "creating"];
  const { states, failures } = await attachMany({ berth, image }, ROUNDS, async (id, round) => {
    while (passing.slice(0, round % passing.length).includes((await berth.job(id)).state)) await sleep(1);
  });
  const attaches = Object.values(states).reduce((sum, count) => sum + count, 0);
  console.log(JSON.stringify({ place, attaches, failures: failures.length, states }));
  for (const failure of failures) console.error(failure);
  if (failures.length > 0) process.exitCode = 1;
});
