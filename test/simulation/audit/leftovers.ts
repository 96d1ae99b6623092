// All that should be gone once every job has ended, and is not.

export function leftoversIn({ audit, bucket, cloud, ec2, jobs, machines, stepFunctions, table }) {
  const hosts = [...audit.hosts.values()];
  const keepsInstances = cloud?.min > 0;
  const ledger = JSON.parse(table.items.get("ledger#instances")?.record ?? "{}");
  const attempts = jobs.flatMap(({ record }) => record?.attempts ?? []);
  const standing = [...machines.values()].filter(({ isOff }) => !isOff);

  const ofInstances = [
    ...ec2.alive.map(({ id }) => `The instance ${id}`),
    ...hosts.flatMap(({ name, instance }) => (instance ? `The record of ${name}` : [])),
    ...Object.keys(ledger.slots ?? {}).map((name) => `The slot of ${name}`),
  ];
  const ofJobs = [
    // An execution that has not ended is parked on a task token, or is retrying a step.
    ...[...stepFunctions.running].map((name) => `The execution ${name}, with its token,`),
    ...hosts.flatMap(({ reservations }) => Object.keys(reservations).map((id) => `The reservation of ${id}`)),
    ...standing.flatMap(({ engine }) => [...engine.containers.keys()].map((id) => `The container of ${id}`)),
    ...standing.flatMap(({ folder }) => folder.attemptIds.map((id) => `The folder of ${id}`)),
    ...attempts.flatMap(({ id, outputs }) =>
      outputs[0]?.state === "kept" ? [] : bucket.keysUnder(`outputs/v1/${id}/`).map((key) => `The upload ${key}`),
    ),
  ];
  return [
    ...(keepsInstances ? [] : ofInstances).map((what) => ({ kind: "leakedInstances", what })),
    ...ofJobs.map((what) => ({ kind: "stuck", what })),
  ];
}
