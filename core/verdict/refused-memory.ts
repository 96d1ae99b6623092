// A request for memory that was refused. A job's memory limit kills a process and refuses nothing, so the kernel counts no
// kill for such a request, and only the job's output tells of it.
import { formatSize, sizeLiteral } from "../units.ts";
import type { Case, Suspicion } from "./case.ts";
import type { Evidence } from "./evidence.ts";

/** These messages give the size of the request. It is in bytes, unless the message has a unit. */
const WITH_SIZE = [
  // NumPy.
  /MemoryError: Unable to allocate (?<amount>[\d.]{1,20}) (?<unit>[KMGTPE])iB/,
  // PyTorch.
  /DefaultCPUAllocator: .{0,40}you tried to allocate (?<amount>\d{1,20}) bytes/,
  // JAX.
  /RESOURCE_EXHAUSTED: Out of memory allocating (?<amount>\d{1,20}) bytes/,
  // Arrow.
  /(?:malloc|realloc) of size (?<amount>\d{1,20}) failed/,
  // R, whose "Gb" is 1,024 of its "Mb".
  /cannot allocate (?:vector|memory block) of size (?<amount>[\d.]{1,20}) (?<unit>[KMGT])b/,
  // Rust, and so Polars too.
  /memory allocation of (?<amount>\d{1,20}) bytes failed/,
  // Go.
  /runtime: out of memory: cannot allocate (?<amount>\d{1,20})-byte block/,
  // Java, for memory that its own limit on the heap allows.
  /Native memory allocation \(\w+\) failed to (?:map|allocate) (?<amount>\d{1,20}) bytes/,
];

const WITHOUT_SIZE = [
  // Python.
  /\b(?:_Array)?MemoryError\b|\[Errno 12\] Cannot allocate memory/,
  // TensorFlow.
  /OOM when allocating tensor .{0,400}device:CPU/,
  // C++, Go, Node, Ruby and Perl.
  /std::bad_alloc|runtime: out of memory|Array buffer allocation failed|\(NoMemoryError\)|^Out of memory(?:!| in perl:)/m,
  // GNU's tools, such as sort and dd.
  /: memory exhausted/,
];

export function refusedMemoryIn(output: string): Evidence["memory"]["refused"] {
  for (const pattern of WITH_SIZE) {
    const { amount, unit = "B" } = pattern.exec(output)?.groups ?? {};
    const bytes = Math.round(Number(amount) * 1024 ** "BKMGTPE".indexOf(unit));
    if (bytes > 0) return { bytes };
  }
  return WITHOUT_SIZE.some((pattern) => pattern.test(output)) ? {} : undefined;
}

export function refusalSuspicion({ plan, evidence }: Case): Suspicion | undefined {
  const { refused } = evidence.memory;
  if (!refused) return undefined;
  const { bytes } = refused;
  const request = bytes === undefined ? "memory" : `${formatSize(bytes)} of memory`;
  return {
    note: `Its output says that it asked for ${request} and was refused. Nothing was killed at the ${formatSize(plan.memoryBytes)} memory limit.`,
    hint:
      bytes !== undefined && bytes > plan.memoryBytes
        ? `Check that the job is meant to ask for that much at once. If it is, set resources.memory to more than ${sizeLiteral(bytes)}.`
        : "A request is refused if it is larger than the host's memory, or passes a limit such as ulimit -v. Check how much the job asks for at once.",
    evidence: { refusedBytes: bytes },
  };
}
