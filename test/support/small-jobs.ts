/** Shell jobs that are small enough for many to run at once in the given user's local mode. */
export function smallJobs(berth) {
  const submit = (commands, rest) => berth.submit({ commands, resources: { cpu: 0.1, memory: "32MB" }, ...rest });
  const runToEnd = async (commands, rest) => (await berth.final(await submit(commands, rest))).id;
  return { submit, runToEnd };
}

export const idsOf = (jobs) => jobs.map(({ id }) => id);
