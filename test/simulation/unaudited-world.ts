import { clientOf, untilAccepted } from "./users/users.ts";
import { World } from "./world.ts";

/**
 * The audit knows only the jobs that users/jobs.ts describes. This world is for a story that sends other files, or puts
 * records straight into the table, and so has to make all of its own assertions.
 */
export function unauditedWorld() {
  const world = new World(1, { latencies: { pull: [5, 20] } });
  const { audit } = world;
  const sawWrite = audit.sawWrite.bind(audit);
  audit.sawWrite = (key, text) => key.startsWith("host#") && sawWrite(key, text);
  for (const check of ["sawCreate", "sawStart", "sawSignal", "conclude"]) audit[check] = () => {};
  return world;
}

/** Submits a job file of the story's own, and gives the job's id. */
export const submitFile = (world, file) => untilAccepted(world, () => clientOf(world).submit(file));
