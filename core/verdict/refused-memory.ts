// A request for memory that was refused. A job's memory limit kills a process and refuses nothing, so the kernel counts no
// kill for such a request, and only the job's output tells of it.
import { formatSize, sizeLiteral, TiB } from "../units.ts";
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
  // Rust.
  /memory allocation of (?<amount>\d{1,20}) bytes failed/,
  // Go.
  /runtime: out of memory: cannot allocate (?<amount>\d{1,20})-byte block/,
  // Bash and GCC.
  /(?:x(?:m|re)alloc: .{0,60}cannot allocate|: out of memory allocating) (?<amount>\d{1,20}) bytes/,
  // Java, for memory that its own limit on the heap allows.
  /Native memory allocation \(\w+\) failed to (?:map|allocate) (?<amount>\d{1,20}) bytes/,
];

const WITHOUT_SIZE = [
  // Python's exception, but not a line of source that names it.
  /^(?! *(?:except|raise)\b).*\b(?:_Array)?MemoryError\b(?!: Parser stack)/m,
  // The system's own error. Other calls give it too, for limits that have nothing to do with the host's memory.
  /(?:\[Errno 12\]|fork:) Cannot allocate memory/,
  // TensorFlow.
  /OOM when allocating tensor .{0,400}device:CPU/,
  // C++'s exception, but not a linker's complaint about it.
  /std::bad_alloc(?!::)/,
  // Go, Node, Ruby and Perl.
  /runtime: out of memory|Array buffer allocation failed|\(NoMemoryError\)|^Out of memory(?:!| in perl:)/m,
  // GNU's tools, such as sort and dd.
  /(?::|virtual) memory exhausted/,
];

/** More than the largest hosts have. */
const BEYOND_ANY_HOST_BYTES = 64 * TiB;

/** A program may survive one refusal and die of the next, so this reads the output from its end. */
export function refusedMemoryIn(output: string): Evidence["memory"]["refused"] {
  if (![...WITH_SIZE, ...WITHOUT_SIZE].some((pattern) => pattern.test(output))) return undefined;
  for (const line of output.split("\n").toReversed()) {
    const { amount, unit = "B" } = WITH_SIZE.map((pattern) => pattern.exec(line)).find(Boolean)?.groups ?? {};
    const bytes = Math.round(Number(amount) * 1024 ** "BKMGTPE".indexOf(unit));
    if (bytes > 0) return { bytes };
  }
  return {};
}

export function refusalSuspicion({ plan, evidence }: Case): Suspicion | undefined {
  const { refused } = evidence.memory;
  if (!refused) return undefined;
  const { bytes } = refused;
  const request = bytes === undefined ? "memory" : `${formatSize(bytes)} of memory`;
  return {
    note: `Its output says that it asked for ${request} and was refused.`,
    hint: hintFor(bytes ?? 0, plan.memoryBytes),
    evidence: { refusedBytes: bytes },
  };
}

function hintFor(refusedBytes: number, limitBytes: number): string {
  if (refusedBytes > BEYOND_ANY_HOST_BYTES)
    return "No host has that much memory. Check how the job works out that size.";
  return refusedBytes > limitBytes
    ? `Check that the job is meant to ask for that much at once. If it is, set resources.memory to more than ${sizeLiteral(refusedBytes)}.`
    : "A request is refused if it is larger than the host's memory, or passes a limit such as ulimit -v. Check how much the job asks for at once.";
}
