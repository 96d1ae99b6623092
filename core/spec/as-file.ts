// The way back from a spec to a job file. Parsing the result gives the same spec.

import { GiB, KiB, MiB } from "../units.ts";
import type { ArraySpec, Axis } from "./array.ts";
import { withTargetIds } from "./dependencies.ts";
import type { JobSpec } from "./job-spec.ts";
import type { Growth, RetryPolicy } from "./recovery.ts";
import { asRepoEntry } from "./repos.ts";
import type { Resources } from "./resources.ts";
import type { Range } from "./values.ts";

type Fields = Record<string, unknown>;

export function asJobFile(spec: JobSpec): Fields {
  const { instance, cluster, utilizationPolicy, teamDefaults = [] } = spec;
  return stated({
    name: spec.name,
    labels: spec.labels,
    image: spec.image,
    python: spec.python,
    nvcc: spec.nvcc || undefined,
    registry_auth: spec.registryAuth,
    ...(spec.array && !cluster && arrayKeysOf(spec.array)),
    ...(cluster && { nodes: cluster.nodes, startup_order: cluster.startupOrder, stop_criteria: cluster.stopCriteria }),
    commands: spec.commands,
    entrypoint: spec.entrypoint,
    shell: spec.shell,
    user: spec.user,
    working_dir: spec.workingDir,
    env: spec.env,
    repos: spec.repo && [stated(asRepoEntry(spec.repo))],
    files: spec.files.map(({ localPath, path, archive }) => stated({ local_path: localPath, path, archive })),
    outputs: spec.outputs,
    inputs: spec.inputs?.map(({ id, job, output, path, sameIndex }) =>
      stated({ job: id ?? job, output, path, same_index: sameIndex }),
    ),
    ...sharedKeysOf(spec),
    ports: spec.ports.map(({ local, job }) => `${local ?? "*"}:${job}`),
    volumes: spec.volumes.map(({ hostPath, path, optional }) => ({ instance_path: hostPath, path, optional })),
    privileged: (spec.privileged && !spec.docker) || undefined,
    docker: spec.docker,
    role: spec.role,
    resources: resourcesOf(spec.resources),
    max_duration: spec.maxDurationSeconds,
    stop_duration: spec.stopDurationSeconds,
    utilization_policy: utilizationPolicy && {
      min_gpu_utilization: utilizationPolicy.minPercent,
      time_window: utilizationPolicy.windowSeconds,
    },
    retry: spec.retry && retryOf(spec.retry),
    on_oom: policyOf(spec.onOom),
    on_disk_full: policyOf(spec.onDiskFull),
    priority: spec.priority || undefined,
    fleets: spec.fleets,
    spot_policy: instance.spotPolicy,
    instance_types: instance.types,
    max_price: instance.maxPrice,
    idle_duration: instance.idleSeconds,
    tags: instance.tags,
    creation_policy: spec.reuseOnly ? "reuse" : undefined,
    ...Object.fromEntries(teamDefaults.map((key) => [key, undefined])),
  });
}

export function asPipelineFile(spec: JobSpec, steps: JobSpec[]): Fields {
  const { name, labels } = spec;
  const jobs = steps.map((step) => {
    // A step that repeated the labels which it has from the pipeline would not follow a change to them.
    const ownLabels = Object.fromEntries(
      Object.entries(step.labels ?? {}).filter(([key, value]) => labels?.[key] !== value),
    );
    // Within its pipeline a step goes by its name.
    const { name: _, ...file } = asJobFile(withTargetIds({ ...step, labels: ownLabels }, () => undefined));
    return [step.name, file];
  });
  return stated({ type: "pipeline", name, labels, ...sharedKeysOf(spec), jobs: Object.fromEntries(jobs) });
}

/** The keys that a job and a pipeline both have, apart from their names and labels. */
const sharedKeysOf = ({ team, dependsOn, notify, schedule }: JobSpec): Fields => ({
  team,
  depends_on: dependsOn?.map(({ id, job, when, sameIndex }) => stated({ job: id ?? job, when, same_index: sameIndex })),
  notify,
  schedule,
});

/** Leaves out each key that says nothing. An empty `each` does say something: that there are no children. */
function stated(fields: Fields): Fields {
  const isEmpty = (value: unknown) =>
    value === undefined || (value instanceof Object && Object.keys(value).length === 0);
  return Object.fromEntries(
    Object.entries(fields).filter(([key, value]) => !isEmpty(value) || (key === "each" && value)),
  );
}

function arrayKeysOf({ count, matrix, each, concurrency, maxFailures }: ArraySpec): Fields {
  return {
    array: matrix || each ? undefined : count,
    matrix: matrix && Object.fromEntries(matrix.map(({ name, values }) => [name, valuesOf(values)])),
    each: each && (each.items ?? stated({ archive: each.file, count: each.count, columns: each.columns })),
    chunk: each?.chunk,
    concurrency,
    max_failures: maxFailures,
  };
}

const valuesOf = (values: Axis["values"]) =>
  Array.isArray(values)
    ? values
    : `${String(values.first).padStart(values.digits, "0")}..${String(values.first + values.count - 1).padStart(values.digits, "0")}`;

function resourcesOf({ cpus, arch, memoryBytes, diskBytes, shmBytes, gpu }: Resources): Fields {
  const count = rangeOf(cpus, String);
  return stated({
    cpu: arch ? stated({ arch, count }) : count,
    memory: rangeOf(memoryBytes, exactSize),
    disk: rangeOf(diskBytes, exactSize),
    shm_size: shmBytes && exactSize(shmBytes),
    gpu:
      gpu &&
      stated({
        name: gpu.names,
        count: rangeOf(gpu.count, String),
        memory: rangeOf(gpu.memoryBytes, exactSize),
        total_memory: rangeOf({ min: gpu.totalMemoryBytes }, exactSize),
      }),
  });
}

function rangeOf({ min, max }: Range, write: (value: number) => string): string | undefined {
  const [low, high] = [min, max].map((end) => (end === undefined ? "" : write(end)));
  return min === max ? low || undefined : `${low}..${high}`;
}

function exactSize(bytes: number): string {
  if (bytes % GiB === 0) return `${bytes / GiB}GB`;
  return bytes % MiB === 0 ? `${bytes / MiB}MB` : `${bytes / KiB}KB`;
}

const retryOf = ({ events, attempts, durationSeconds }: RetryPolicy) =>
  events.length > 0 && stated({ on_events: events, attempts, duration: durationSeconds });

function policyOf(policy: "fail" | "ignore" | Growth) {
  if (typeof policy === "object") return { grow: policy.factor, max: exactSize(policy.maxBytes) };
  return policy === "fail" ? undefined : policy;
}
