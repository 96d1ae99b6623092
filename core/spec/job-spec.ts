import * as z from "zod";
import { arraySpec } from "./array.ts";
import { dependency, input } from "./dependencies.ts";
import { instanceChoice } from "./instances.ts";
import { clusterSpec } from "./nodes.ts";
import { receiver } from "./notify.ts";
import { isInJobsFolder, isUnderHome, type SentFile, sentFile, volume } from "./paths.ts";
import { forward } from "./ports.ts";
import { growth, retryPolicy } from "./recovery.ts";
import { repo, withoutLogins } from "./repos.ts";
import { resources } from "./resources.ts";
import { HIDDEN, isOnlySecrets } from "./secrets.ts";
import { utilizationPolicy } from "./utilization.ts";

export const registryAuth = z.object({ username: z.string(), password: z.string() });

export const timetable = z.object({ cron: z.array(z.string()), timezone: z.string() });

/** A job file with its defaults filled in and its units resolved. */
export const jobSpec = z.object({
  name: z.string(),
  image: z.string().optional(),
  registryAuth: registryAuth.optional(),
  commands: z.array(z.string()),
  entrypoint: z.array(z.string()).optional(),
  shell: z.string().optional(),
  user: z.string().optional(),
  workingDir: z.string().optional(),
  env: z.record(z.string(), z.string()),
  resources,
  maxDurationSeconds: z.number().optional(),
  stopDurationSeconds: z.number(),
  retry: retryPolicy.optional(),
  onOom: z.union([z.enum(["fail", "ignore"]), growth]),
  onDiskFull: z.union([z.literal("fail"), growth]),
  priority: z.number(),
  fleets: z.array(z.string()),
  utilizationPolicy: utilizationPolicy.optional(),
  repo: repo.optional(),
  files: z.array(sentFile).default([]),
  outputs: z.array(z.string()).default([]),
  ports: z.array(forward).default([]),
  volumes: z.array(volume).default([]),
  privileged: z.boolean().default(false),
  /** The job has a Docker engine of its own, and so is also `privileged`. */
  docker: z.boolean().optional(),
  role: z.string().optional(),
  python: z.string().optional(),
  nvcc: z.boolean().default(false),
  instance: instanceChoice.prefault({}),
  /** No instance is launched for it. */
  reuseOnly: z.boolean().default(false),
  /** About parts of its file that do not do what their writer may expect. */
  warnings: z.array(z.string()).default([]),
  labels: z.record(z.string(), z.string()).optional(),
  /** The team that its file names. The job's record has the team that it is in. */
  team: z.string().optional(),
  /** The keys of a job file whose values here came from its team. A rerun gets the team's values of that day. */
  teamDefaults: z.array(z.string()).optional(),
  /** Present on an array's parent. Its children have the same spec, without this. */
  array: arraySpec.optional(),
  /** Present on a job on several nodes, and on each node. The nodes are stored as the children of an `array`. */
  cluster: clusterSpec.optional(),
  dependsOn: z.array(dependency).optional(),
  inputs: z.array(input).optional(),
  notify: z.array(receiver).optional(),
  /** Present only before it is applied. The runs of a schedule do not have it. */
  schedule: timetable.optional(),
  /** Present on a pipeline, whose spec is otherwise nearly empty. Each of the jobs that it names has a spec of its own. */
  pipeline: z.object({ jobs: z.array(z.string()), hasOutputs: z.boolean() }).optional(),
});
export type JobSpec = z.infer<typeof jobSpec>;

export const nodeCountOf = ({ cluster }: JobSpec): number => cluster?.nodes ?? 1;

/** All that is sent to the job, in the order in which it is put in place. */
export const sentFiles = ({ repo, files }: JobSpec): SentFile[] => (repo ? [repo, ...files] : files);

/** Why the job cannot run directly on the local host, if it cannot. It finishes "The job …". */
export function whyContainer(spec: JobSpec): string | undefined {
  const { image, nvcc, privileged, volumes, workingDir } = spec;
  if (image) return "has an image";
  if (spec.cluster) return "needs a container on each of its nodes";
  if (spec.docker) return "needs a container for docker: true";
  const files = [...sentFiles(spec), ...(spec.inputs ?? [])];
  // Directly on the host, these files would be written over the user's own.
  const hostFolder = workingDir && !isUnderHome(workingDir) && workingDir;
  const stray = files.find(({ path }) => !isInJobsFolder(path))?.path ?? (files.length > 0 && hostFolder);
  if (stray) return `needs a container to have files in ${stray}`;
  const key = (nvcc && "nvcc") || (privileged && "privileged") || (volumes.some((one) => !one.optional) && "volumes");
  return key ? `needs a container for ${key}` : undefined;
}

const withHiddenPassword = <Spec extends JobSpec>(spec: Spec): Spec =>
  spec.registryAuth ? { ...spec, registryAuth: { ...spec.registryAuth, password: HIDDEN } } : spec;

/** The spec as anyone may be shown it. */
export function redacted<Spec extends JobSpec>(spec: Spec): Spec {
  const notify = spec.notify?.map(({ url, when }) => ({ url: isOnlySecrets(url) ? url : HIDDEN, when }));
  const repo = spec.repo?.url && { ...spec.repo, url: withoutLogins(spec.repo.url) };
  return withHiddenPassword({ ...spec, ...(notify && { notify }), ...(repo && { repo }) });
}

/** The spec as it is kept after its job has ended. A reference to a secret stays, so that a rerun can use it. */
export const withoutPassword = <Spec extends JobSpec>(spec: Spec): Spec =>
  spec.registryAuth && isOnlySecrets(spec.registryAuth.password) ? spec : withHiddenPassword(spec);
