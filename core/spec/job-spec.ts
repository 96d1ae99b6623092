import * as z from "zod";
import { growth, retryPolicy } from "./recovery.ts";
import { resources } from "./resources.ts";

export const registryAuth = z.object({ username: z.string(), password: z.string() });
export type RegistryAuth = z.infer<typeof registryAuth>;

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
});
export type JobSpec = z.infer<typeof jobSpec>;

/** The spec as anyone may be shown it. */
export function redacted(spec: JobSpec): JobSpec {
  return spec.registryAuth ? { ...spec, registryAuth: { ...spec.registryAuth, password: "(hidden)" } } : spec;
}
