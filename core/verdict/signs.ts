// Things that the end of a job's output mentions. One never decides a verdict alone.
import { NO_ENGINE } from "../command/engine-setup.ts";
import { NO_PYTHON } from "../command/script.ts";

/**
 * After a rollback, an older shim reads the state that this one wrote, and cannot read a sign that it does not know. So a new
 * sign may be added here only for a new kind of job. Anything else belongs in an optional field of the evidence.
 */
export const signs = ["no_space", "bus_error", "cuda_memory", "heap_memory", "no_python", "no_engine"] as const;
export type Sign = (typeof signs)[number];

/** Several of these libraries have a very similar message for the host's memory, which must not match. */
const GPU_MEMORY = [
  // CUDA's own error, in the words of the programs that pass it on.
  /CUDA(?: error:| driver error:| failed with error|\]:)? out of memory|cudaErrorMemoryAllocation/i,
  /(?<!on host: )CUDA_ERROR_OUT_OF_MEMORY/i,
  /cudaMalloc failed: out of memory/,
  // CUDA's libraries.
  /CU(?:BLAS|DNN|SOLVER|SPARSE)_STATUS_ALLOC_FAILED|CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED/,
  /CUFFT_ALLOC_FAILED|CURAND_STATUS_ALLOCATION_FAILED/,
  // NCCL.
  /Cuda failure (?:2 )?'out of memory'|Failed to CUDA calloc/,
  // TensorFlow.
  /OOM when allocating tensor .{0,400}device:GPU|device:GPU:\d+}} failed to allocate memory/,
  // RAPIDS.
  /std::bad_alloc: out_of_memory: (?:RMM|CUDA)/,
  // CuPy.
  /cupy\.cuda\.memory\.OutOfMemoryError/,
];

/** XLA, which JAX and Keras run on, says this of any kind of device. So it counts only in a job that has a GPU. */
const DEVICE_MEMORY = [
  /RESOURCE.EXHAUSTED: Out of memory while trying to allocate/i,
  /Out of memory while trying to allocate \d+ bytes\.\s+\[\[/,
  /Failed to allocate request for \S+ \(\d+B\) on device ordinal/,
];

const patterns: Record<Sign, RegExp[]> = {
  no_python: [new RegExp(`${NO_PYTHON} [\\d.]+\\n$`)],
  no_engine: [new RegExp(`${NO_ENGINE}\\n$`)],
  no_space: [/no space left on device|ENOSPC|disk quota exceeded|disk is full/i],
  bus_error: [/(?<!d-?)bus error|SIGBUS|insufficient shared memory/i],
  cuda_memory: GPU_MEMORY,
  // Node, Java and R each have a limit of their own. Java has the same error for a thread that it could not start.
  heap_memory: [
    /heap out of memory|java\.lang\.OutOfMemoryError(?!: unable to create)|vector memory (?:limit of|exhausted)/,
  ],
};

export function signsIn(output: string, { hasGpus }: { hasGpus: boolean }): Sign[] {
  const wanted = hasGpus ? { ...patterns, cuda_memory: [...GPU_MEMORY, ...DEVICE_MEMORY] } : patterns;
  return signs.filter((sign) => wanted[sign].some((pattern) => pattern.test(output)));
}
