// dstack's files may name accelerators that Berth cannot run. Without this list, they would pass for NVIDIA's models.

/** The parts of a job's spec that say which GPUs it wants. */
interface GpuWishes {
  resources: { gpu?: { names: string[] } };
  utilizationPolicy?: object;
}

const OTHER_MODELS: [kind: string, pattern: RegExp][] = [
  ["an AMD card", /^(amd|instinct|radeon|(rx ?|mi)\d{2})/i],
  // NVIDIA's V100 has three digits where a TPU's generation has one.
  ["a TPU", /^(tpu|v[2-9](e|p|litepod)?(-\d+)?$)/i],
  ["an Intel card", /^gaudi/i],
  ["a Tenstorrent card", /^(tt-|[np](150|300)|p100a$)/i],
  ["an AWS accelerator", /^(trainium|inferentia)/i],
];

/** A job may list any number of models, and its verdict has to stay short. */
const MODELS_NAMED = 4;

export const ONLY_NVIDIA = "Berth has NVIDIA cards only";

function describeIfOther(name: string): string | undefined {
  const [kind] = OTHER_MODELS.find(([, pattern]) => pattern.test(name)) ?? [];
  return kind && `${name} is ${kind}`;
}

/** Says why, if every model that the job would take is another maker's. */
export function whyNoSuchGpu({ resources: { gpu } }: GpuWishes): string | undefined {
  const others = gpu?.names.map(describeIfOther) ?? [];
  if (others.length === 0 || !others.every(Boolean)) return undefined;
  return `${others.slice(0, MODELS_NAMED).join(", ")}, and ${ONLY_NVIDIA}.`;
}

export function gpuWarnings(wishes: GpuWishes): string[] {
  const { gpu } = wishes.resources;
  if (!gpu) return wishes.utilizationPolicy ? ["utilization_policy is ignored: the job asks for no GPU."] : [];
  // A job that names no other model gets a verdict, and needs no warning.
  const others = whyNoSuchGpu(wishes) ? [] : gpu.names.flatMap((name) => describeIfOther(name) ?? []);
  return others.map((other) => `${other}, and ${ONLY_NVIDIA}. The job gets one of its other models.`);
}
